import { paginate } from "./paginate.js";
import { linkTo, parseQuery } from "./query.js";

const ORDERS = {
  name: (a, b) => a.name.localeCompare(b.name),
  price: (a, b) => a.cents - b.cents,
};

function matches(product, text) {
  const words = [product.name, ...(product.tags ?? [])];
  return words.some((word) => word.toLowerCase().includes(text.toLowerCase()));
}

export class Catalogue {
  // Products come in the order that the merchandising team chose.
  constructor(products) {
    this.products = products;
  }

  featured(count) {
    return this.products.slice(0, count);
  }

  cheapest(count) {
    return [...this.products].sort(ORDERS.price).slice(0, count);
  }

  search(queryString) {
    const query = parseQuery(queryString);
    const found = this.products.filter((product) => matches(product, query.text));
    found.sort(ORDERS[query.sort] ?? ORDERS.name);
    const { items, pages, hasNext } = paginate(found, query.page, query.pageSize);
    return { items, pages, next: hasNext ? linkTo({ ...query, page: query.page + 1 }) : null };
  }
}
