//! Stands in for a kubelet: runs the controller as its Deployment and its image say.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base64::prelude::*;
use bed::host::{Port, Process, http_get, output_of, scratch_dir};
use bed::prelude::*;
use http::Method;

use super::page;

const CREDENTIALS: &str = "var/run/secrets/kubernetes.io/serviceaccount";
/// All that the Containerfile's base image has to offer.
const C_LIBRARIES: [&str; 7] = ["ld-linux", "libc.", "libm.", "libgcc_s.", "libdl.", "libpthread.", "librt."];

/// It is killed when dropped.
pub struct Pod {
    _process: Process,
    _ports: Vec<Port>,
}

impl Pod {
    /// Returns when the Deployment's probes pass. It looks after the scenario's namespace only.
    pub async fn start(s: &Scenario, deployment: &Object, program: &Path) -> Result<Self> {
        let spec = &deployment["spec"]["template"]["spec"];
        admit(&s.api.within(deployment.namespace()), spec).await?;
        let root = scratch_dir("root")?;
        unpack_image(&root, program).await?;
        mount_credentials(s, &root, deployment.namespace(), text(&spec["serviceAccountName"])).await?;

        let container = Object::from(spec["containers"][0].clone());
        let mut args: Vec<String> = container.items("/args").iter().map(|arg| text(arg).to_owned()).collect();
        if !args.iter().any(|arg| arg.starts_with("--namespace=")) {
            args.push(format!("--namespace={}", s.namespace()));
        }
        let mut ports = Vec::new();
        for declared in container.items("/ports") {
            let (port, any_address) = (Port::free()?, format!("=:{}", declared["containerPort"]));
            let flag = args.iter_mut().find(|arg| arg.ends_with(&any_address));
            let flag = flag.with_context(|| format!("nothing listens on {declared}"))?;
            *flag = flag.replace(&any_address, &format!("={}", port.address()));
            ports.push(port);
        }

        let process = enter(&root, args, &s.proxy.url)?;
        for probe in ["livenessProbe", "readinessProbe"] {
            let target = &container[probe]["httpGet"];
            let port = container.items("/ports").iter().position(|declared| declared["name"] == target["port"]);
            let port = &ports[port.with_context(|| format!("the {probe} names no port"))?];
            process.until_ready(async || http_get(port, text(&target["path"])).await.map(drop)).await?;
        }
        Ok(Self { _process: process, _ports: ports })
    }
}

/// Pod Security only warns about a Deployment. It is the pod that it refuses.
async fn admit(api: &Api, spec: &Value) -> Result<()> {
    let namespace = api.get(NAMESPACE, api.namespace()).await?;
    ensure!(
        namespace.label("pod-security.kubernetes.io/enforce") == Some("restricted"),
        "Pod Security is not enforced"
    );
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", api.namespace());
    api.request(Method::POST, &path, &json!({"metadata": {"name": "replica"}, "spec": spec})).await.map(drop)
}

async fn unpack_image(root: &Path, program: &Path) -> Result<()> {
    fs::copy(program, root.join("machine-refresh"))?;
    let linked = output_of(Path::new("ldd"), &[&program.to_string_lossy()], &[]).await?.success()?;
    for library in linked.split_whitespace().filter_map(|word| word.strip_prefix('/')) {
        ensure!(C_LIBRARIES.iter().any(|known| library.contains(known)), "the image does not have /{library}");
        let copy = root.join(library);
        fs::create_dir_all(copy.with_file_name(""))?;
        fs::copy(Path::new("/").join(library), copy)?;
    }
    Ok(())
}

async fn mount_credentials(s: &Scenario, root: &Path, namespace: &str, account: &str) -> Result<()> {
    let dir = root.join(CREDENTIALS);
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("token"), s.management().server.token_of(namespace, account).await?)?;
    let cluster = &s.bed.pki.kubeconfig(&s.proxy.url, "")["clusters"][0]["cluster"];
    fs::write(dir.join("ca.crt"), BASE64_STANDARD.decode(text(&cluster["certificate-authority-data"]))?)?;
    Ok(fs::write(dir.join("namespace"), namespace)?)
}

/// Starts the program in that root, as the image's user. Anyone but root needs a user namespace for that.
fn enter(root: &Path, args: Vec<String>, server: &str) -> Result<Process> {
    let containerfile = page::read("Containerfile")?;
    let user = containerfile.lines().find_map(|line| line.strip_prefix("USER ")?.split_once(':'));
    let (uid, gid) = user.context("the Containerfile has no line 'USER UID:GID'")?;
    ensure!(uid.parse::<u32>()? != 0, "the image runs as root");
    let (tool, mut command) = match fs::metadata(root)?.uid() {
        0 => ("chroot", vec![format!("--userspec={uid}:{gid}"), root.display().to_string()]),
        _ => ("unshare", vec![format!("--map-user={uid}"), format!("--root={}", root.display())]),
    };
    command.push("/machine-refresh".to_owned());
    command.extend(args);

    let (host, port) = server.trim_start_matches("https://").split_once(':').context("the server has no port")?;
    let env = [("KUBERNETES_SERVICE_HOST", host), ("KUBERNETES_SERVICE_PORT", port)];
    let env = env.map(|(variable, value)| (variable.to_owned(), value.to_owned()));
    Process::start(Path::new(tool), &command, &env, &scratch_dir("pod")?)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
