# shellcheck shell=bash
# A signed apt repository in /srv/apt, whose suite `stable` is the host's one source.
#
# alpha … papa     1.0-1 and 2.0-1 in stable, and 3.0-1 in testing, each with a configuration file
# epochal          1:1.0-1
# needy, greedy    depend on libneed and recommend `extra` and `spare`
# broken           fails to configure

unset APT_CONFIG
export GNUPGHOME=/tmp/gnupg
mkdir -m 700 $GNUPGHOME
mkdir -p /srv/apt/pool/{stable,testing}
cd /srv/apt || exit

# Usage: package SUITE NAME VERSION [CONTROL_LINE]...
package() {
  local suite=$1 name=$2 version=$3 tree=/tmp/$2
  shift 3
  mkdir -p "$tree"/{DEBIAN,etc,usr/share/"$name"}
  echo "$version" | tee "$tree/etc/$name.conf" > "$tree/usr/share/$name/version"
  echo "/etc/$name.conf" > "$tree/DEBIAN/conffiles"
  printf '%s\n' "Package: $name" "Version: $version" 'Architecture: all' \
    'Maintainer: The test suite' 'Description: a package to test with' "$@" > "$tree/DEBIAN/control"
  dpkg-deb -Znone --build "$tree" "pool/$suite"
}

for name in alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike november oscar papa; do
  package stable $name 1.0-1
  package stable $name 2.0-1
  package testing $name 3.0-1
done
for name in libneed extra spare; do package stable $name 1.0-1; done
package stable epochal 1:1.0-1
package stable needy 1.0-1 'Depends: libneed' 'Recommends: extra'
package stable greedy 1.0-1 'Depends: libneed' 'Recommends: spare'
install -D <(printf '#!/bin/sh\necho "the disk is on fire" >&2\nexit 1\n') /tmp/broken/DEBIAN/postinst
package stable broken 1.0-1

gpg --batch --passphrase '' --quick-generate-key 'Test repository' ed25519 sign never
gpg --export > key.gpg
gpg --export --armor > key.asc
for suite in stable testing; do
  for component in main contrib; do
    folder=dists/$suite/$component/binary-$(dpkg --print-architecture)
    mkdir -p "$folder"
    if [ $component = main ]; then apt-ftparchive packages pool/$suite; fi > "$folder/Packages"
  done
  apt-ftparchive -o APT::FTPArchive::Release::Suite=$suite -o APT::FTPArchive::Release::Codename=$suite \
    -o "APT::FTPArchive::Release::NotAutomatic=$([ $suite = testing ] && echo yes || echo no)" \
    release dists/$suite > /tmp/Release
  gpg --clearsign --output dists/$suite/InRelease /tmp/Release
done

echo 'deb [signed-by=/srv/apt/key.gpg] file:/srv/apt stable main' > /etc/apt/sources.list
apt-get update
