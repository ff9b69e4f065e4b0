const SHIPPING_CENTS = 495;
const FREE_SHIPPING_FROM = 5000;

export class Cart {
  #lines = new Map();

  add(product, quantity = 1) {
    this.setQuantity(product, this.quantityOf(product) + quantity);
  }

  setQuantity(product, quantity) {
    if (quantity > 0) this.#lines.set(product.sku, { product, quantity });
    else this.#lines.delete(product.sku);
  }

  quantityOf(product) {
    return this.#lines.get(product.sku)?.quantity ?? 0;
  }

  subtotal() {
    return [...this.#lines.values()].reduce((sum, line) => sum + line.product.cents * line.quantity, 0);
  }

  total() {
    const subtotal = this.subtotal();
    return subtotal === 0 || subtotal >= FREE_SHIPPING_FROM ? subtotal : subtotal + SHIPPING_CENTS;
  }
}
