// A Mocha reporter that writes a line of JSON, [name, status], for each test.
const fs = require("node:fs");
const path = require("node:path");

const REPORT = "/report/tests";
const stem = (file) => path.parse(file).name;

function record(test, status, error) {
  const file = test.file ?? test.parent?.file;
  const name = [file && path.relative(process.cwd(), file), ...test.titlePath()].filter(Boolean).join("::");
  fs.appendFileSync(REPORT, JSON.stringify([name, status]) + "\n");
  // Not through the console, which tests replace.
  fs.writeSync(1, `${status}: ${name}\n${error ? `${error.stack ?? error}\n` : ""}`);
}

module.exports = function Reporter(runner) {
  // Mocha adds the files of its configuration to those that it is given.
  const wanted = JSON.parse(process.env.TURNOUT_TEST_FILES).map(stem);
  const isWanted = ({ file }) => !wanted.length || !file || wanted.includes(stem(file));
  runner.suite.suites = runner.suite.suites.filter(isWanted);
  runner.suite.tests = runner.suite.tests.filter(isWanted);

  fs.appendFileSync(REPORT, "");
  let ended = false;
  runner.on("pass", (test) => record(test, "passed"));
  runner.on("pending", (test) => record(test, "skipped"));
  runner.on("fail", (test, error) => record(test, test.type === "test" ? "failed" : "error", error));
  runner.on("end", () => (ended = true));
  process.on("exit", () => {
    if (!ended) process.exitCode = 1;
  });
};
