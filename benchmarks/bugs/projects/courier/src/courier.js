import { retry } from "./retry.js";
import { withDefaults } from "./settings.js";
import { matchesTopic } from "./topics.js";

export class Courier {
  #subscribers = [];

  // send(url, event) posts one event, and fails if the subscriber does not accept it.
  constructor(send) {
    this.send = send;
  }

  subscribe(pattern, url, options) {
    this.#subscribers.push({ pattern, url, settings: withDefaults(options) });
  }

  async publish(event) {
    const report = { delivered: [], failed: [] };
    for (const { pattern, url, settings } of this.#subscribers) {
      if (!matchesTopic(pattern, event.topic)) continue;
      try {
        await retry(() => this.send(url, event), settings);
        report.delivered.push(url);
      } catch {
        report.failed.push(url);
      }
    }
    return report;
  }
}
