#!/bin/sh
# Build the engines for this GPU unless /engines has them, then serve. Arguments go to `serve`.
set -eu
platewise engines /export --out /engines/repository
exec platewise serve --model-repository /engines/repository --host 0.0.0.0 "$@"
