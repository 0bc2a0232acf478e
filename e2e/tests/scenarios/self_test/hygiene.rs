//! The bed leaves nothing behind, and says what it lacks.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use bed::host::tools::product;
use bed::host::{Process, output_of, scratch_dir};
use bed::plane::ApiServer;
use bed::prelude::*;

const AS_VICTIM: &str = "BED_TEST_AS_VICTIM";

/// Runs this same test in a second process, which starts servers and is then killed.
#[test]
fn no_process_or_file_outlives_a_sigkill() {
    bed::run(async {
        if std::env::var_os(AS_VICTIM).is_some() {
            let server = ApiServer::bare().await?;
            // A stopped process is the hardest kind to be rid of.
            server.process.signal("STOP")?;
            println!("\n{} {}", server.url, server.api.kubeconfig().display());
            return std::io::stdin().read_line(&mut String::new()).map(drop).map_err(Into::into);
        }
        let mut victim = Command::new(std::env::current_exe()?)
            .args(["--nocapture", "no_process_or_file_outlives_a_sigkill"])
            .env(AS_VICTIM, "1")
            .env_remove("BED_KEEP_FILES")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines().map_while(Result::ok);
        let line = lines.find_map(|line| line.strip_prefix("https://").map(str::to_owned));
        let (address, kubeconfig) = line.as_ref().and_then(|line| line.split_once(' ')).context("no server started")?;
        assert!(TcpStream::connect(address).is_ok() && Path::new(kubeconfig).exists());

        victim.kill()?;
        victim.wait()?;
        until("the server is gone", async || Ok(TcpStream::connect(address).is_err())).await?;
        until("its files are gone", async || Ok(!Path::new(kubeconfig).exists())).await
    });
}

#[test]
fn the_demo_stays_up_for_the_commands_that_it_prints_and_leaves_nothing_on_ctrl_c() {
    bed::run(async {
        let program = Path::new(env!("CARGO_BIN_EXE_demo"));
        // Its own search for the programs would need the home folder that the bed hides.
        let built = product("machine-refresh")?.parent().unwrap().display().to_string();
        let environment = [("BED_PRODUCT_DIR".into(), built), ("RUST_LIB_BACKTRACE".into(), "0".into())];
        let demo = Process::start(program, &["--keep".to_owned()], &environment, &scratch_dir("demo")?)?;
        demo.until_ready(async || demo.log().find("get pods -o wide").map(drop).context("it is at work")).await?;

        let log = demo.log();
        let (_, hints) = log.split_once("In another terminal:").context("no hints")?;
        let commands = Vec::from_iter(hints.lines().filter(|line| !line.contains("--watch"))).join("\n");
        let printed = output_of(Path::new("sh"), &["-ec", &commands], &[]).await?.success()?;
        assert!(printed.matches(" annotated").count() == 2 && printed.contains("db-0"), "{printed}");

        let kubeconfig = Path::new(hints.split('\'').nth(1).context("no KUBECONFIG")?);
        assert!(kubeconfig.exists());
        demo.signal("INT")?;
        assert!(demo.exited().await?.success());
        until("its files are gone", async || Ok(!kubeconfig.exists())).await
    });
}

#[test]
fn a_finished_scenario_is_removed() {
    let mut places = Vec::new();
    scenario(async |s| {
        let pool = s.cluster("prod").from_a_cluster_class().create().await?.pool("md-0").create().await?;
        pool.cluster.zonal_volume("data", "zone-a").await?;
        pool.cluster.stateful_set("db").mounting("data").create().await?;
        let workload = &pool.cluster.workload;
        places.push((s.api.clone(), NAMESPACE, s.namespace().to_owned()));
        places.push((workload.clone(), NAMESPACE, workload.namespace().to_owned()));
        places.push((workload.clone(), NODE, s.node_of(&pool.originals[0]).await?));
        Ok(())
    });
    for (api, kind, name) in places {
        bed::run(api.wait_gone(kind, &name));
    }
}

#[test]
fn a_missing_tool_is_an_error_with_the_remedy() {
    let error = bed::host::tools::tool("no-such-tool").unwrap_err().to_string();
    assert!(error.contains("no-such-tool is missing. Run `hack/tools`"), "{error}");
}
