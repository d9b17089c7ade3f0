#!/bin/sh
# Keep a note, and print what a model would be sent. It needs socat and jq.
#   ./shell.sh "The launch is on Tuesday."
set -eu
socket=$(sessions status --json | jq -r .socket)

call() {
    jq -nc --arg method "$1" --argjson params "$2" '{jsonrpc: "2.0", id: 1, $method, $params}' |
        socat -t 30 - "UNIX-CONNECT:$socket" |
        jq -en 'input | if .error then error(.error.message) else .result end'
}

call session.append "$(jq -n --arg content "$1" '{session: "notes", messages: [{role: "user", $content}]}')" >/dev/null
context=$(call context.build '{"session": "notes", "budget": 2000, "format": "openai"}')
printf '%s\n' "$context" | jq -r '.messages[] | "\(.role): \(.content)"'
