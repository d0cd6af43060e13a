use crate::build::*;
use crate::run::rayfit;

#[test]
fn every_edit_that_works_is_made_among_many_that_do_not() {
    let config = |name: &str| {
        let deployment = |index: usize| {
            // No node has nine, however it is spelt.
            let asked = if index < 30 { "SSD: 9".to_owned() } else { format!("{name}: 0.0001") };
            format!("- {{name: d{index}, ray_actor_options: {{num_cpus: 0, resources: {{{asked}}}}}}}\n")
        };
        let cluster = cluster("", &[group("w", "replicas: 1, resources: {ssd: '1'}", "cpu: 4")]);
        format!("{cluster}---\nimport_path: a:b\ndeployments:\n{}", (0..60).map(deployment).collect::<String>())
    };
    let folder = Folder::new();
    let path = folder.write("many.yaml", config("SSD"));
    assert_eq!(rayfit(&["check", &path, "--fix"], b"").status, 1);
    assert!(std::fs::read_to_string(path).unwrap() == config("ssd"));
}
