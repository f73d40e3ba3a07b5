# shellcheck shell=bash
# Moves the script that sources it to a temporary directory, $work. Its servers and $work go when it exits.
work=$(mktemp -d -t baton.XXXXXX)
servers=()
cd "$work" || exit

clean_up() {
  if ((${#servers[@]})); then
    kill "${servers[@]}" 2>/dev/null || true
    wait "${servers[@]}" 2>/dev/null || true
  fi
  rm -rf "$work"
}
trap clean_up EXIT

# start_server COMMAND...: waits for the server's line "listening on HOST:PORT", and sets $port.
start_server() {
  local output line
  echo "\$ $* &"
  exec {output}< <(exec "$@")
  servers+=($!)
  if ! read -r -t 60 -u "$output" line; then
    echo "$1 did not start" >&2
    return 1
  fi
  echo "$line"
  # shellcheck disable=SC2034 # For the script that sources this.
  port=${line##*:}
}
