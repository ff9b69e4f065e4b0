// Every call to the server, and what the page says when the connection or the sign-in is lost.

const RETRY_MS = 1500;
const OWN_PAGE = { "X-Requested-With": "Turnout" };
let recovering = null;

/** Gives the response, or throws an Error whose message is fit to show. */
export async function call(method, path, body, { headers: extraHeaders, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const headers = { ...OWN_PAGE, ...extraHeaders, ...(isJson && { "Content-Type": "application/json" }) };
  let response;
  try {
    response = await fetch(path, { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
  } catch {
    if (signal?.aborted) throw new Error("Turnout is slow to answer.");
    recover();
    throw new Error("Turnout could not be reached. Try again when the connection is back.");
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  if (response.status === 401 && !path.startsWith("/sign-in")) recover();
  const error = new Error(problem?.detail ?? `Turnout could not be reached: HTTP ${response.status}.`);
  throw Object.assign(error, { retryAfter: Number(response.headers.get("Retry-After")) });
}

export const isRecovering = () => recovering !== null;

/** Shows what is wrong until the server answers again, and then announces `recovered`. */
export function recover() {
  const show = (trouble) => {
    for (const id of ["offline", "expired"]) document.getElementById(id).hidden = id !== trouble;
  };
  recovering ??= (async () => {
    for (let trouble; (trouble = await whatIsWrong()); await pause(RETRY_MS)) show(trouble);
    show(null);
    await pause(RETRY_MS / 3); // so that a failure that the check cannot see is not retried at full speed
    recovering = null;
    document.dispatchEvent(new Event("recovered"));
  })();
}

async function whatIsWrong() {
  const response = await fetch("/sign-in/check", { headers: OWN_PAGE }).catch(() => null);
  if (response?.status === 401) return document.getElementById("sidebar") && "expired";
  return !response || response.status >= 500 ? "offline" : null;
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
