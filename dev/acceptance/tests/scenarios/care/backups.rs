//! The worst days. After each, the objects are those of before.

use kubewright_acceptance::*;

use super::ground::Ground;

const OLDER: &str = "20260102T030405Z-v1.34.3";
const FOLDER: &str = "/var/lib/kubewright/backups";

fn make(ground: &Ground<'_>, flags: &str) -> Result<String> {
    let record = ground.laptop.kubewright(&format!("backup create -o json {flags}")).map(shown)?.json()?;
    ensure!(record["proof"]["result"] == "passed", "{record}");
    Ok(record["name"].as_str().context("it has no name")?.to_owned())
}

fn require_as_before(ground: &Ground<'_>, before: &str) -> Result<()> {
    assert_eq!(ground.objects()?, before);
    ground.require_sound()
}

/// Gives the operator a key of the real age's, and gives its public half.
fn recipient(ground: &Ground<'_>) -> Result<String> {
    for program in ["age", "age-keygen"] {
        ground.outside.put(lab()?.age(program)?, &format!("/usr/local/bin/{program}"))?;
    }
    Ok(ground.laptop.sh("[ -e key.txt ] || age-keygen -o key.txt; age-keygen -y key.txt")?.trim().to_owned())
}

/// Starts SeaweedFS beside the operator, and gives the variables that lead to its bucket.
fn bucket(ground: &Ground<'_>) -> Result<String> {
    let (host, address) = (ground.outside, ground.outside.address());
    let keys = "AWS_ACCESS_KEY_ID=lab\nAWS_SECRET_ACCESS_KEY=made-up-secret\n";
    if !host.exists("/root/weed")? {
        host.put(lab()?.seaweedfs()?, "/root/weed")?;
        let serve = format!(
            "/root/weed server -dir /root/data -ip {address} -s3 -master.telemetry=false -volume.max 20 -master.volumeSizeLimitMB 64"
        );
        host.spawn(&format!("mkdir -p /root/data; env {} {serve}", keys.replace('\n', " ")), "/root/weed.log")?;
        host.wait_for_sh(&format!(
            "curl -fsS -X PUT --aws-sigv4 aws:amz:us-east-1:s3 --user lab:made-up-secret http://{address}:8333/backups"
        ))?;
    }
    Ok(format!("{keys}AWS_ENDPOINT_URL=http://{address}:8333\n"))
}

/// The power goes on one control plane in the middle of the restore.
pub fn deleted_namespace(ground: &Ground<'_>) -> Result<()> {
    let (first, last, before) = (ground.first(), &ground.control_planes[2], ground.objects()?);
    let name = make(ground, "")?;
    assert!(ground.run("backup list")?.contains("proven with"));
    first.sh("kubectl delete namespace shop --timeout 2m; kubectl create configmap later")?;
    let restore = format!("backup restore {name} --yes");
    ground.laptop.start(&restore)?;
    let said = ground.laptop.await_text("Setting the old data aside")?;
    assert!(said.contains("configmaps: ") && said.contains("is lost"), "{said}");
    shown(ground.laptop.signal("KILL")?);
    last.cut_power().and_then(|()| last.power_on())?;
    assert!(ground.run(&restore)?.contains("Resuming"));
    assert!(!first.try_sh("kubectl get configmap later")?.succeeded());
    first.sh("etcdutl snapshot status /var/lib/etcd/set-aside-*/snap/db")?;
    first.sh("kubectl -n shop rollout status deployment caller --timeout 3m")?;
    require_as_before(ground, &before)
}

pub fn no_space(ground: &Ground<'_>) -> Result<()> {
    let (first, before) = (ground.first(), ground.objects()?);
    first.sh("head -c 1000000 /dev/urandom >/root/bulk")?;
    let filled = (0..200).find_map(|_| first.etcdctl("put /bulk </root/bulk").err()).context("it never filled")?;
    assert!(filled.to_string().contains("database space exceeded"), "{filled}");
    ground.refuses("status", "etcd defrag")?;
    assert!(ground.run("etcd defrag --yes")?.contains("NOSPACE is cleared"));
    assert_eq!(first.etcdctl("alarm list")?, "");
    require_as_before(ground, &before)
}

pub fn schedule(ground: &Ground<'_>) -> Result<()> {
    let (variables, key) = (bucket(ground)?, recipient(ground)?);
    ground.control_planes.iter().try_for_each(|node| node.write("/root/s3.env", &variables))?;
    let flags =
        format!("--every 1m --keep 1 --to s3://backups/timer --recipient {key} --credentials-file /root/s3.env");
    ground.run(&format!("backup schedule {flags} --yes"))?;
    let list = || {
        let listed = ground.laptop.try_sh(&format!(
            "env {} kubewright backup list s3://backups/timer -o json",
            variables.replace('\n', " ")
        ))?;
        anyhow::Ok(listed.json()?["backups"].as_array().cloned().unwrap_or_default())
    };
    let only = |other: &Value| {
        wait_for("one new backup", PATIENCE, || match list()?.as_slice() {
            [only] if only["proof"]["result"] == "passed" && only["name"] != *other => Ok(only["name"].clone()),
            all => anyhow::bail!("{all:?}"),
        })
    };
    only(&only(&Value::Null)?)?;
    ground
        .control_planes
        .iter()
        .try_for_each(|node| node.write("/root/s3.env", variables.replace("made-up", "wrong")))?;
    wait_until("status to show it", PATIENCE, || {
        Ok(ground.laptop.kubewright("status")?.mentions("the scheduled backup failed"))
    })?;
    ground.run("backup schedule --off --yes")?;
    assert!(ground.run("status")?.contains("No problems"));
    Ok(())
}

/// The survivor loses its power too, in the middle of the recovery.
pub fn lost_quorum(ground: &Ground<'_>) -> Result<()> {
    let (first, lost, before) = (ground.first(), &ground.control_planes[1..], ground.objects()?);
    ground.refuses("etcd recover --yes", "etcd has a quorum")?;
    lost.iter().try_for_each(Node::cut_power)?;
    ground.laptop.start("etcd recover --yes")?;
    ground.laptop.await_text("Starting etcd")?;
    shown(ground.laptop.signal("KILL")?);
    first.cut_power().and_then(|()| first.power_on())?;
    ground.run("etcd recover --yes")?;
    assert_eq!((ground.objects()?, first.etcd_voters()?), (before, 1));
    lost_members_return(ground)
}

pub fn lost_members_return(ground: &Ground<'_>) -> Result<()> {
    let (first, lost, before) = (ground.first(), &ground.control_planes[1..], ground.objects()?);
    first.sh("kubectl create configmap after-recovery")?;

    // Together they were a quorum.
    lost.iter().try_for_each(Node::power_on)?;
    lost.iter()
        .try_for_each(|node| node.wait_for_sh("grep -qs 'permanently removed' /var/log/pods/*etcd*/*/*").map(drop))?;
    assert!(lost.iter().all(|node| node.etcdctl("--command-timeout 2s put /stray yes").is_err()));
    ground.run("apply --yes")?;
    assert_eq!(first.etcd_voters()?, 3);
    lost[1].sh("kubectl --server https://192.0.2.13:6443 get configmap after-recovery")?;
    require_as_before(ground, &before)
}

pub fn wiped_control_planes(ground: &Ground<'_>) -> Result<()> {
    let (variables, key, before) = (bucket(ground)?, recipient(ground)?, ground.objects()?);
    ground.laptop.write("variables", variables)?;
    // The archive then goes up in parts.
    ground.first().sh("for n in {1..18}; do head -c 1000000 /dev/urandom >/etc/kubernetes/pki/bulk$n; done")?;
    ground.refuses("backup create --to s3://backups/site", "only encrypted")?;
    let name = make(ground, &format!("--to s3://backups/site --recipient {key}"))?;
    for node in ground.control_planes {
        node.cut_power().and_then(|()| node.boot_new_disk(Release::NEWEST))?;
    }
    let identity = ground.worker.sh("readlink /var/lib/kubelet/pki/kubelet-client-current.pem")?;
    ground.run(&format!("backup restore s3://backups/site/{name} --identity key.txt --yes"))?;
    assert_eq!(ground.first().etcd_voters()?, 3);
    assert_eq!(ground.worker.sh("readlink /var/lib/kubelet/pki/kubelet-client-current.pem")?, identity);
    require_as_before(ground, &before)
}

/// The real age, tar and etcdutl open a good one.
pub fn bad_archives(ground: &Ground<'_>) -> Result<()> {
    let (key, first) = (recipient(ground)?, ground.first());
    make(ground, &format!("--to good.age --recipient {key}"))?;
    ground.outside.add(&lab()?.packages(Suite::Stable, &["zstd"])?)?;
    ground.laptop.sh(
        "mkdir opened; age --decrypt -i key.txt good.age | tar -x --zstd -C opened; age-keygen -o other.txt
        head -c 30000 good.age >short.age; cd opened; sha256sum --quiet -c SHA256SUMS; etcdutl snapshot status etcd.db
        pack() { tar -c --zstd -f ../$1.tar.zst \"${@:2}\" backup.json $(find files config -type f) etcd.db SHA256SUMS; }
        pack climbing -P --transform 's,^files/etc/kubernetes/admin,files/../admin,'
        sed -i 's/\"authorities\": *\\[/&\"x\"], \"was\": [/' backup.json; pack altered
        sha256sum backup.json $(find files config -type f) etcd.db >SHA256SUMS; pack foreign
        sed -i 's/\"format\": *1/\"format\": 2/' backup.json; pack newer",
    )?;
    let before = format!("{:?}", process_ids(first)?);
    for (words, reason) in [
        ("good.age", "--identity"),
        ("good.age --identity other.txt", "not encrypted to this identity"),
        ("short.age --identity key.txt", "cut short"),
        ("climbing.tar.zst", "leads out of it"),
        ("altered.tar.zst", "has been altered"),
        ("foreign.tar.zst", "another cluster"),
        ("newer.tar.zst", "format 2"),
    ] {
        ground.refuses(&format!("backup restore {words} --yes"), reason)?;
    }
    assert_eq!(format!("{:?}", process_ids(first)?), before);
    let full = shown(first.try_sh(
        "mkdir /mnt/small; mount -t tmpfs -o size=64k tmpfs /mnt/small; kubewright backup create --to /mnt/small",
    )?);
    assert!(full.code == 1 && full.mentions("No space left") && first.files("/mnt/small")?.is_empty(), "{full}");
    assert!(ground.run("backup verify good.age --identity key.txt")?.contains("proven with"));
    Ok(())
}

/// Its upgrades left a snapshot and the manifests. The restore runs on the node, with the API server dead.
pub fn first_releases_folder(ground: &Ground<'_>) -> Result<()> {
    let (first, before, name) = (ground.first(), ground.objects()?, OLDER);
    first.sh(&format!("mkdir -p {FOLDER}/{name}; cp -r /etc/kubernetes/manifests {FOLDER}/{name}"))?;
    first.etcdctl(&format!("snapshot save {FOLDER}/{name}/etcd.db"))?;
    assert!(first.sh("kubewright backup list")?.contains(name));
    first.sh("kubectl delete secret kept; mv /var/lib/etcd/member/wal /root; pkill -KILL -x etcd")?;
    shown(first.try_sh(&format!("kubewright backup restore {name} --yes"))?).ok()?;
    require_as_before(ground, &before)
}

/// The nodes keep their new keys and endpoint, and the data is that of [`first_releases_folder`].
pub fn older_than_every_key(ground: &Ground<'_>) -> Result<()> {
    ground.run(&format!("backup restore {OLDER} --yes"))?;
    ground.run("apply --yes")?;
    ground.worker.wait_for_sh(
        ": >/root/calls; sleep 3; cat /root/calls; grep -q ^200 /root/calls; ! grep -v ^200 /root/calls",
    )?;
    ground.require_sound()
}

/// With no Inventory, the command runs on the bare host itself.
pub fn wiped_lone_control_plane(ground: &Ground<'_>) -> Result<()> {
    let (first, before) = (ground.first(), ground.objects()?);
    first.sh("kubewright backup create --to /root/backup.tar.zst")?;
    first.copy_to(ground.worker, &["/root/backup.tar.zst", "/etc/hosts"])?;
    first.cut_power().and_then(|()| first.boot_new_disk(Release::NEWEST))?;
    ground.worker.copy_to(first, &["/root/backup.tar.zst", "/etc/hosts"])?;
    shown(first.try_sh("kubewright backup restore /root/backup.tar.zst --yes")?).ok()?;
    require_as_before(ground, &before)
}
