use crate::build::*;
use crate::run::rayfit;

#[test]
fn every_edit_that_works_is_made_among_many_that_do_not() {
    let config = |model: &str| {
        let deployment = |index: usize| {
            // The node with a T4 has too few CPUs for these.
            let (cpus, model) = if index < 30 { (8, "a10") } else { (0, model) };
            let options = format!("num_cpus: {cpus}, resources: {{accelerator_type_{model}: 0.001}}");
            format!("- {{name: d{index}, ray_actor_options: {{{options}}}}}\n")
        };
        let t4 = group("t4", "replicas: 1, resources: {accelerator_type_t4: '1'}", "cpu: 4");
        let cluster = cluster("", &[t4, group("large", "replicas: 1", "cpu: 400")]);
        format!("{cluster}---\nimport_path: a:b\ndeployments:\n{}", (0..60).map(deployment).collect::<String>())
    };
    let folder = Folder::new();
    let path = folder.write("many.yaml", config("a10"));
    assert_eq!(rayfit(&["check", &path, "--fix", "--accelerator-type", "t4"], b"").status, 1);
    assert_eq!(std::fs::read_to_string(path).unwrap(), config("t4"));
}
