name: git
environment:
  mcp:
    command: "{python} -m mcp_server_git --repository {scratch}"
  fixture: seed/
  setup: "sh {config_dir}/setup.sh"
  sandbox: true
  notes: "The repository is at {scratch}."
