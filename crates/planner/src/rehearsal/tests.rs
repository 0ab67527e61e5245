use kubewright_model::sandbox::Program;

use super::set_flag;

#[test]
fn a_flag_is_replaced_in_every_spelling() {
    let words = ["etcd", "--wal-dir=/a", "--wal_dir", "/b", "--wal-dirs=/c", "--wal-dir", "--name=x"];
    let mut program = Program { words: words.map(str::to_owned).into(), ..Program::default() };
    set_flag(&mut program, "wal-dir", Some("/d"));
    assert_eq!(program.words, ["etcd", "--wal-dirs=/c", "--name=x", "--wal-dir=/d"]);
}
