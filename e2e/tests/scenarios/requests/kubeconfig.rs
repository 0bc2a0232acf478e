//! The plugin finds and reaches the cluster that kubectl does.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bed::controller::{NAMESPACE, SERVICE_ACCOUNT};
use bed::host::{Port, output_of, scratch_dir, tools};
use bed::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

/// The plugin goes first, so that it cannot live on what kubectl has stored.
async fn both_reach_the_cluster(s: &Scenario, env: &[(&str, &OsStr)]) -> Result<()> {
    let kubectl = tools::tool("kubectl")?;
    let env = [env, &[("PATH", kubectl.parent().context("kubectl has no folder")?.as_os_str())]].concat();
    output_of(&tools::product("kubectl-refresh")?, &["status", "-n", s.namespace()], &env).await?.success()?;
    output_of(&kubectl, &["get", "machines", "-n", s.namespace()], &env).await?.success().map(drop)
}

fn read(path: &Path) -> Result<Value> {
    Ok(serde_saphyr::from_str(&fs::read_to_string(path)?)?)
}

#[test]
fn a_list_of_kubeconfigs_and_a_proxy_variable_mean_what_they_do_to_kubectl() {
    scenario(async |s| {
        let (dir, nobody) = (scratch_dir("kubeconfigs")?, Port::free()?);
        fs::write(dir.join("blank"), "current-context: ''")?;
        let list = std::env::join_paths([&dir.join("missing"), &dir.join("blank"), s.api.kubeconfig()])?;
        let proxy = format!("http://{}", nobody.address());
        let env = [("KUBECONFIG", &*list), ("HTTPS_PROXY", proxy.as_ref()), ("NO_PROXY", "a.example,".as_ref())];
        both_reach_the_cluster(s, &env).await
    });
}

#[test]
fn a_socks5_proxy_in_the_kubeconfig_is_used() {
    scenario(async |s| {
        let (proxy, server) = (TcpListener::bind("127.0.0.1:0").await?, &s.management().server.url);
        let mut kubeconfig = read(s.api.kubeconfig())?;
        // Only the proxy leads from this address to the API server.
        let nobody = Port::free()?;
        kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{}", nobody.address()));
        kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!(format!("socks5://{}", proxy.local_addr()?));
        let path = scratch_dir("socks")?.join("kubeconfig");
        fs::write(&path, kubeconfig.to_string())?;

        let relay = async |mut client: TcpStream| {
            let (mut greeting, mut connect_to_ipv4) = ([0; 3], [0; 10]);
            client.read_exact(&mut greeting).await?;
            client.write_all(&[5, 0]).await?;
            client.read_exact(&mut connect_to_ipv4).await?;
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
            copy_bidirectional(&mut client, &mut TcpStream::connect(server.trim_start_matches("https://")).await?).await
        };
        while_serving(&proxy, relay, both_reach_the_cluster(s, &[("KUBECONFIG", path.as_ref())])).await
    });
}

#[test]
fn an_expired_oidc_token_is_renewed_and_the_new_refresh_token_is_stored() {
    scenario(async |s| {
        let provider = TcpListener::bind("127.0.0.1:0").await?;
        let issuer = format!("http://{}", provider.local_addr()?);
        let expired = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
        let mut kubeconfig = read(s.api.kubeconfig())?;
        kubeconfig["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": {
            "idp-issuer-url": issuer, "client-id": "test", "id-token": expired, "refresh-token": "first",
        }}});
        let path = scratch_dir("oidc")?.join("kubeconfig");
        fs::write(&path, kubeconfig.to_string())?;

        // One document serves as both the provider's metadata and its tokens.
        let id_token = s.management().server.token_of(NAMESPACE, SERVICE_ACCOUNT).await?;
        let body = json!({"token_endpoint": issuer, "access_token": "unused", "id_token": id_token, "refresh_token": "second"});
        let answer = async |mut client: TcpStream| {
            let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n";
            client.read_u8().await?;
            client.write_all(format!("{head}{body}").as_bytes()).await?;
            client.shutdown().await?;
            client.read_to_end(&mut Vec::new()).await
        };
        while_serving(&provider, answer, both_reach_the_cluster(s, &[("KUBECONFIG", path.as_ref())])).await?;
        assert_eq!(read(&path)?["users"][0]["user"]["auth-provider"]["config"]["refresh-token"], "second");
        Ok(())
    });
}

async fn while_serving<T>(
    listener: &TcpListener,
    serve: impl AsyncFn(TcpStream) -> T,
    test: impl Future<Output = Result<()>>,
) -> Result<()> {
    use futures::StreamExt;
    let clients = futures::stream::unfold((), async |()| Some((listener.accept().await.ok()?.0, ())));
    tokio::select! {
        outcome = test => outcome,
        () = clients.for_each_concurrent(None, async |client| drop(serve(client).await)) => anyhow::bail!("cannot accept"),
    }
}
