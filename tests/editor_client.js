// Drives `pbdebug dap` with Microsoft's test client: node editor_client.js PBDEBUG ENGINE
const assert = require("assert");
const fs = require("fs");
const path = require("path");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

async function main(pbdebug, engine) {
  const client = new DebugClient(pbdebug, "dap", "pbdebug");
  client.defaultTimeout = 90000;
  await client.start();
  const included = path.resolve("inner.yml");
  const stopped = (reason, file, line) => client.assertStoppedLocation(reason, { path: file, line });
  const launch = { playbook: "site.yml", cwd: ".", args: ["-i", "inventory.yml", "--engine", engine] };
  const configured = client.waitForEvent("initialized").then(async () => {
    await client.setBreakpointsRequest({ source: { path: included }, breakpoints: [{ line: 2 }] });
    await client.configurationDoneRequest();
  });
  const [verified] = await Promise.all([client.waitForEvent("breakpoint"), stopped("breakpoint", included, 2), configured, client.launch(launch)]);
  assert(verified.body.breakpoint.verified);

  await Promise.all([stopped("step", included, 1), client.stepBackRequest({ threadId: 1 })]);
  const [failure] = await Promise.all([stopped("exception", included, 2), client.continueRequest({ threadId: 1 })]);
  const frameId = failure.body.stackFrames[0].id;
  const { scopes } = (await client.scopesRequest({ frameId })).body;
  const { variablesReference } = scopes.find((scope) => scope.name === "Variables");
  await client.setVariableRequest({ variablesReference, name: "port", value: "8080" });
  assert.strictEqual((await client.evaluateRequest({ frameId, expression: "port + 1", context: "watch" })).body.result, "8081");
  await Promise.all([stopped("step", path.resolve("site.yml"), 6), client.restartFrameRequest({ frameId })]);
  const [exited] = await Promise.all([client.waitForEvent("exited"), client.continueRequest({ threadId: 1 })]);
  assert.strictEqual(exited.body.exitCode, 0);
  assert.strictEqual(fs.readFileSync("port", "utf8"), "8080");
  await client.stop();
}

main(...process.argv.slice(2)).then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
