// A node:test reporter that writes a line of JSON, [name, status], for each test.
import path from "node:path";

function status({ skip, todo, details: { error } }) {
  if (skip || todo) return "skipped";
  if (!error) return "passed";
  return ["hookFailed", "cancelledByParent"].includes(error.failureType) ? "error" : "failed";
}

export default async function* report(events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const location = (data.file ?? data.name).replace("file://", "");
    const file = path.relative(process.cwd(), location);
    const { error, type: kind } = data.details;
    if (data.nesting === 0 && path.resolve(data.name) === path.resolve(location)) {
      // Node reports a file as a test when it has none, or when it could not be loaded.
      yield JSON.stringify([file, error ? "error" : "passed"]) + "\n";
    } else if (kind !== "suite" || (error && error.failureType !== "subtestsFailed")) {
      const name = [file, ...titles.slice(0, data.nesting), data.name].join("::");
      yield JSON.stringify([name, kind === "suite" ? "error" : status(data)]) + "\n";
    }
  }
}
