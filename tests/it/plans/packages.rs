//! A plan installs the versions that it showed.

use rsalt_testkit::{Host, Kind, Site};

use super::{apply, assert_says, moved, plan};

const PACKAGES: &str = "
alpha: pkg.installed
bravo: pkg.latest
/etc/alpha.conf: {file.append: [text: tuned, require: [alpha]]}
";
const PREFER: &str = "/etc/apt/preferences.d/new";

#[test]
fn newer_versions_that_come_after_the_review_are_not_installed() {
    let host = Host::builder(Kind::Debian).layer("apt-repo").start();
    let site = Site::new(&[&host]);
    site.write("salt/app.sls", PACKAGES);
    assert_says(&plan(&site, "1", &[]).ok().stdout, "alpha: (none) -> 2.0-1");
    plan(&site, "2", &[]).ok();

    let sources = host.sh("cat /etc/apt/sources.list");
    let testing = sources.replace("stable", "testing");
    host.write(
        PREFER,
        "Package: *\nPin: release a=testing\nPin-Priority: 900\n",
    );
    host.write("/etc/apt/sources.list", testing.clone());
    let answers = apply(&site, "1", &[]).exits(20).json();
    let answer = answers.as_object().unwrap().values().next().unwrap();
    assert_eq!(
        moved(answer)[0],
        "pkg.installed alpha would make another change than was planned"
    );

    host.write("/etc/apt/sources.list", sources + &testing);
    apply(&site, "2", &[]).ok();
    assert_says(&host.sh("apt-cache policy alpha"), "Candidate: 3.0-1");
    assert_eq!(
        host.sh("cat /etc/bravo.conf /etc/alpha.conf"),
        "2.0-1\n2.0-1\ntuned\n"
    );

    site.write(
        "salt/app.sls",
        format!("{PREFER}: file.absent\ncharlie: pkg.installed\n"),
    );
    assert_says(
        &plan(&site, "3", &[]).ok().stdout,
        "that they then have of: charlie",
    );
    apply(&site, "3", &[]).ok();
    assert_eq!(host.sh("cat /etc/charlie.conf"), "2.0-1\n");
}
