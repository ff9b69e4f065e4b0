from html import escape

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import assert_storable, quick, sentences, soup
from turnout.core.errors import Invalid
from turnout.knowledge.markup import html_sections, markdown_sections
from turnout.knowledge.passages import PASSAGE_CHARS, cut
from turnout.knowledge.reading import read_document

outlines = st.lists(st.tuples(st.integers(1, 6), sentences, sentences), min_size=1, max_size=4)
MARKUP = [
    *(
        "<h1>",
        "</h2>",
        "<p>",
        "<pre>",
        "<script>",
        "<svg/>",
        "<!--",
        "<![",
        "<![if",
        "]>",
        "<?",
        "<",
        "&#xd83d;",
    ),
    *("&#0;", "&#" + "9" * 5000, "# ", "---\n", "```\n", "cart " * 200),
]


@quick
@given(outlines)
def test_html_and_markdown_put_each_text_under_the_same_headings(outline):
    html = "".join(
        f"<h{level}>{title}</h{level}><script>unseen</script><p>{escape(f'{text} & 1 < 2')}</p>"
        for level, title, text in outline
    )
    markdown = "".join(f"{'#' * level} {title}\n{text} & 1 < 2\n" for level, title, text in outline)
    passages = cut(html_sections(html))

    assert passages == cut(markdown_sections(markdown))
    assert [(each.heading.split(" > ")[-1], each.text) for each in passages] == [
        (title, f"{text} & 1 < 2") for _, title, text in outline
    ]


@quick
@given(soup(*MARKUP, max_size=6), st.sampled_from(["page.html", "page.md"]))
def test_any_markup_gives_short_storable_passages_or_an_error_that_names_it(text, name):
    try:
        passages = read_document(name, text.encode()).passages
    except Invalid as error:
        assert str(error).startswith(name)
    else:
        assert all(0 < len(each.text) <= PASSAGE_CHARS and "\0" not in each.text for each in passages)
        assert_storable([list(each) for each in passages])
