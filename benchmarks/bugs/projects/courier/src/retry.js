import { setTimeout as sleep } from "node:timers/promises";

export async function retry(action, { retries, delayMs }) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await action();
    } catch (error) {
      if (attempt >= retries) throw error;
      await sleep(delayMs * 2 ** attempt);
    }
  }
}
