const DEFAULT_PAGE_SIZE = 20;

export function parseQuery(search) {
  const params = new URLSearchParams(search);
  return {
    text: params.get("q") ?? "",
    sort: params.get("sort") ?? "name",
    page: Number(params.get("page") ?? 1),
    pageSize: Number(params.get("size") ?? DEFAULT_PAGE_SIZE),
  };
}

export function linkTo({ text, sort, page, pageSize }) {
  return `/search?q=${encodeURIComponent(text)}&sort=${sort}&page=${page}&size=${pageSize}`;
}
