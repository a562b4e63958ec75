# shellcheck shell=bash
# Debian's nginx and PostgreSQL, not installed, in a repository on the host's own disk.

repository=/srv/debs
mkdir -p $repository/partial
apt-get update
apt-get install --download-only --install-recommends -o Dir::Cache::archives=$repository \
  nginx postgresql postgresql-client python3-openssl
cd $repository || exit
rm -rf partial lock
apt-ftparchive packages . > Packages
apt-ftparchive -o APT::FTPArchive::Release::Codename=bookworm release . > ../Release
mv ../Release .
echo "deb [trusted=yes] file:$repository ./" > /etc/apt/sources.list.d/debs.list
