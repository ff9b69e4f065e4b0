from hypothesis import given
from hypothesis import strategies as st

from tests.properties import HALF_AN_EMOJI, quick, soup
from turnout.code.clues import Frame, read_clues

# A frame's line, its file's suffix, and whether the innermost frame is printed last.
TRACES = [
    ('  File "{path}", line {line}, in {function}', "py", True),
    ("    at {function} ({path}:{line}:7)", "js", False),
    ("{function}@{path}:{line}:7", "ts", False),
    ("\tat shop.{stem}.{function}({stem}.java:{line})", "java", False),
]
places = st.tuples(
    st.sampled_from(["Cart", "tax_rate", "v2"]),
    st.integers(1, 9_999_999),
    st.sampled_from(["total", "_addAll"]),
)


@quick
@given(st.sampled_from(TRACES), st.lists(places, max_size=4, unique=True), st.sampled_from(["\n", "\r\n"]))
def test_a_trace_gives_its_frames_innermost_first(trace, places, newline):
    form, suffix, innermost_last = trace
    frames = [Frame(f"shop/{stem}.{suffix}", line, function) for stem, line, function in places]
    lines = [
        form.format(stem=place[0], **frame._asdict()) for place, frame in zip(places, frames, strict=True)
    ]
    body = newline.join(["It fails like this:", *(reversed(lines) if innermost_last else lines)])
    assert read_clues("Checkout fails", body).frames == frames


@quick
@given(
    soup(
        'File "', '", line ', "a\\b.py", "A.java", " in ", "at ", "(", ")", ":", "7", "{code}", HALF_AN_EMOJI
    )
)
def test_any_ticket_gives_distinct_frames_with_forward_slashes(body):
    clues = read_clues(body, body)
    assert len(set(clues.frames)) == len(clues.frames)
    assert all(path and "\\" not in path for path in [*clues.paths, *(each.path for each in clues.frames)])
