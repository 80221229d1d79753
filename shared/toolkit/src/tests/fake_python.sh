#!/bin/sh
# Stands in for python3 and pip, or for uv, on a test's made-up machine. Files in that machine's root say how to behave.
root="$(dirname "$0")/.."
printf '%s\n' "$*" >> "$root/calls"

if [ "$1" = -c ]; then
    echo "$root/hidden/site-packages"
elif [ -e "$root/no_pip" ]; then
    echo "No module named pip" >&2
    exit 1
elif [ "$3" = download ] && [ -e "$root/no_network" ]; then
    echo "ERROR: Temporary failure in name resolution" >&2
    exit 1
elif [ "$3" = install ] || [ "$2" = install ]; then
    case "$*" in *-cu12==*) wheels=wheels12 ;; *nvidia-nvvm==*) wheels=wheelsnvcc ;; *) wheels=wheels13 ;; esac
    while [ "$1" != --target ]; do shift; done
    cp -R "$root/$wheels" "$2"
    if [ -e "$root/interrupt" ]; then kill -9 $$; fi
    sleep 0.3 # Long enough for another fetch to overlap this one.
fi
