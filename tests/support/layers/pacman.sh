# shellcheck shell=bash
# A host that calls itself Arch Linux, and manages packages with the real pacman.
#
# The repository /srv/pacman has alpha … foxtrot in 2.0-1, and needy, which needs libneed.
# /srv/pacman/old has files of alpha … foxtrot in 1.0-1.

apt-get update
apt-get install pacman-package-manager makepkg libarchive-tools
rm /etc/os-release /etc/debian_version
printf 'NAME="Arch Linux"\nID=arch\nBUILD_ID=rolling\n' > /etc/os-release
mkdir -p /srv/pacman/old /var/lib/pacman /var/cache/pacman/pkg

# Usage: package FOLDER NAME VERSION [PKGINFO_LINE]...
package() {
  local folder=$1 name=$2 version=$3 tree=/tmp/$2
  shift 3
  mkdir -p "$tree/opt"
  echo "$version" > "$tree/opt/$name"
  printf '%s\n' "pkgname = $name" "pkgver = $version" 'arch = any' 'size = 1' "$@" > "$tree/.PKGINFO"
  tar -C "$tree" -czf "$folder/$name-$version-any.pkg.tar.gz" .PKGINFO opt
}

for name in alpha bravo charlie delta echo foxtrot; do
  package /srv/pacman/old $name 1.0-1
  package /srv/pacman $name 2.0-1
done
package /srv/pacman libneed 1.0-1
package /srv/pacman needy 1.0-1 'depend = libneed'
repo-add /srv/pacman/stable.db.tar.gz /srv/pacman/*.pkg.tar.gz
printf '[options]\nArchitecture = auto\nSigLevel = Never\n[stable]\nServer = file:///srv/pacman\n' > /etc/pacman.conf
pacman -Sy
