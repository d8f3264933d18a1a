const vscode = require("vscode");

// F5 with no launch.json debugs the open file, paused before anything has run.
const THIS_FILE = {
  type: "pbdebug",
  request: "launch",
  name: "Debug this playbook",
  playbook: "${file}",
  stopOnEntry: true,
};

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("pbdebug", {
      createDebugAdapterDescriptor: () =>
        new vscode.DebugAdapterExecutable(vscode.workspace.getConfiguration("pbdebug").get("path"), ["dap"]),
    }),
    vscode.debug.registerDebugConfigurationProvider("pbdebug", {
      resolveDebugConfiguration: (folder, given) => ({
        cwd: folder ? folder.uri.fsPath : "${fileDirname}",
        ...(given.request ? given : THIS_FILE),
      }),
    }),
  );
};
