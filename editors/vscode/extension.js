// Starts `kubewright lsp` for YAML files.

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("kubewright").get("path"), args: ["lsp"] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "yaml" }));
  client = new LanguageClient("kubewright", server, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
