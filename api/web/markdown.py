"""A model's Markdown as HTML that can run nothing and load nothing."""

import nh3
from markdown_it import MarkdownIt
from markupsafe import Markup

# Without the image rule, an image is a link, which loads only if the reader follows it.
_PARSER = MarkdownIt("js-default", {"breaks": True}).disable("image")
_SCROLLS = {"tabindex": "0"}
_CLEANER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"img"},
    attributes={"a": {"href"}, "ol": {"start"}},
    set_tag_attribute_values={"a": {"target": "_blank"}, "pre": _SCROLLS, "table": _SCROLLS},
    url_schemes={"http", "https", "mailto"},
)


def markdown(text: str) -> Markup:
    return Markup(_CLEANER.clean(_PARSER.render(text)))
