"""The languages that are parsed, and what counts as a definition or an import in each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from posixpath import splitext

import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor


@dataclass(frozen=True, eq=False)
class Grammar:
    name: str
    load: Callable[[], object]
    patterns: str  # capture @function, @type, @scope or @variable with its @name, or an @import

    @cached_property
    def _language(self) -> Language:
        return Language(self.load())

    @cached_property
    def _query(self) -> Query:
        return Query(self._language, self.patterns)

    def parse(self, source: bytes) -> Node:
        return Parser(self._language).parse(source).root_node

    def matches(self, tree: Node) -> Iterator[dict[str, Node]]:
        cursor = QueryCursor(self._query)
        cursor.set_max_start_depth(60)  # nothing is defined deeper, and depth makes a query quadratic
        for _, captures in cursor.matches(tree):
            yield {label: nodes[0] for label, nodes in captures.items()}


_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @type
(module (expression_statement (assignment left: (identifier) @name) @variable))
(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement module_name: (_) @import
  name: [(dotted_name) @member (aliased_import name: (_) @member)])
(import_from_statement module_name: (_) @import (wildcard_import))
"""
_SCRIPT = """
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)]) @function
(class_declaration name: (_) @name) @type
(program (lexical_declaration (variable_declarator name: (identifier) @name) @variable))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @variable))
(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(call_expression function: (identifier) @callee arguments: (arguments . (string (string_fragment) @import))
  (#eq? @callee "require"))
(call_expression function: (import) arguments: (arguments . (string (string_fragment) @import)))
"""
_JAVASCRIPT = f"""{_SCRIPT}
(field_definition property: (_) @name value: [(arrow_function) (function_expression)]) @function
"""
_TYPESCRIPT = f"""{_SCRIPT}
(public_field_definition name: (_) @name value: [(arrow_function) (function_expression)]) @function
(abstract_class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
"""
_GO = """
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner))
  name: (_) @name) @function
(type_spec name: (_) @name) @type
(source_file (const_declaration (const_spec name: (identifier) @name) @variable))
(source_file (var_declaration (var_spec name: (identifier) @name) @variable))
(source_file (var_declaration (var_spec_list (var_spec name: (identifier) @name) @variable)))
(import_spec path: (_ (_) @import))
"""
_JAVA = """
(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(field_declaration declarator: (variable_declarator name: (_) @name)) @variable
(import_declaration (scoped_identifier) @import)
"""
_RUST = """
(function_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(struct_item name: (_) @name) @type
(enum_item name: (_) @name) @type
(trait_item name: (_) @name) @type
(type_item name: (_) @name) @type
(impl_item type: (_) @name) @scope
(const_item name: (_) @name) @variable
(static_item name: (_) @name) @variable
(use_declaration argument: [(scoped_identifier) @import (use_as_clause path: (_) @import)
  (use_wildcard (_) @import) (scoped_use_list path: (_) @import list: (use_list (_) @member))])
(mod_item name: (_) @import !body)
"""

PYTHON = Grammar("python", tree_sitter_python.language, _PYTHON)
JAVASCRIPT = Grammar("javascript", tree_sitter_javascript.language, _JAVASCRIPT)
TYPESCRIPT = Grammar("typescript", tree_sitter_typescript.language_typescript, _TYPESCRIPT)
TSX = Grammar("tsx", tree_sitter_typescript.language_tsx, _TYPESCRIPT)
GO = Grammar("go", tree_sitter_go.language, _GO)
JAVA = Grammar("java", tree_sitter_java.language, _JAVA)
RUST = Grammar("rust", tree_sitter_rust.language, _RUST)

GRAMMARS = {
    **dict.fromkeys(["py", "pyi"], PYTHON),
    **dict.fromkeys(["js", "jsx", "mjs", "cjs"], JAVASCRIPT),
    **dict.fromkeys(["ts", "mts", "cts"], TYPESCRIPT),
    "tsx": TSX,
    "go": GO,
    "java": JAVA,
    "rs": RUST,
}
PROGRAM_SUFFIXES = frozenset(GRAMMARS) | {
    *("c", "h", "cc", "cpp", "hpp", "cs", "m", "swift", "kt", "scala", "groovy", "dart", "zig", "pyx"),
    *("rb", "php", "pl", "lua", "ex", "exs", "erl", "hs", "clj", "jl", "r", "sh", "sql", "vue", "svelte"),
}
SETTING_SUFFIXES = frozenset(
    {"json", "toml", "yaml", "yml", "ini", "cfg", "conf", "xml", "properties", "gradle", "tf", "proto"}
    | {"html", "css", "scss", "less", "j2", "jinja", "erb", "hbs", "graphql", "mod"}
)
PROSE_SUFFIXES = frozenset({"md", "mdx", "rst", "txt", "adoc", "csv", "tsv", "log"})


def suffix_of(path: str) -> str:
    return splitext(path)[1][1:].lower()


def grammar_of(path: str) -> Grammar | None:
    return GRAMMARS.get(suffix_of(path))


def akin(one: Grammar | None, other: Grammar | None) -> bool:
    """JavaScript, TypeScript and TSX import each other, and models tag them as each other."""
    scripts = (JAVASCRIPT, TYPESCRIPT, TSX)
    return one is other or (one in scripts and other in scripts)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def walk(tree: Node) -> Iterator[Node]:
    """Every node in source order, without recursion, since code can nest deeper than Python's stack."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.children))
