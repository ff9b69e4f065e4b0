const DEFAULTS = { retries: 3, delayMs: 200 };

export function withDefaults(options = {}) {
  return {
    retries: options.retries ?? DEFAULTS.retries,
    delayMs: options.delayMs ?? DEFAULTS.delayMs,
  };
}
