#!/bin/sh
# Runs the shim as another user. It is joined into one line as the shim is.
# Arguments: mark, method, user, whether the controller has a password, more flags for the method,
# the shim, its arguments.
#
# shellcheck disable=SC2086  # $flags is split into words

mark=$1
method=$2
user=$3
has_password=$4
flags=$5
shift 5
set -f
shim=$1
shift
set -- "$@" "$SSH_AUTH_SOCK"

# Login scripts have had their say, so a prompt after this line comes from the program below.
echo
echo "$mark: become"
never_ask=
[ "$has_password" = yes ] || never_ask=-n
case $method in
  # sudo prints %% as %, so an echo of this command line does not look like the prompt.
  sudo) exec sudo ${never_ask:+"$never_ask"} $flags -H -S -p "$mark%%password:" -u "$user" -- /bin/sh -c "$shim" sh "$@" ;;
  doas) exec doas ${never_ask:+"$never_ask"} $flags -u "$user" -- /bin/sh -c "$shim" sh "$@" ;;
  su) exec env LANGUAGE=en su $flags -s /bin/sh -c "$shim" -- "$user" sh "$@" ;;
esac
