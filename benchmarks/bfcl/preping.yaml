name: bfcl
environment:
  plugin:
    kind: bfcl
    options:
      states: "{config_dir}/states.json"
      read_only: ["get_*", "list_*", "search_*", "view_*", "*_get_login_status", ls, pwd, cat, find, grep, wc, du, tail, diff]
  sandbox: true
  resets: true
  notes: "Where a task gives no account, the user name is practice and the password is sesame."
