//! The kinds that we watch, and where the API serves them.

use std::fmt::Debug;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{
    Cluster, ControlPlane, FleetPolicy, HealthCheck, Machine, MachineDeployment, MachinePool, MachineRefresh,
    MachineSet, Meta, Policy, PoolRefresh, Remediation,
};
use crate::api;

pub trait View: DeserializeOwned + Clone + Debug + PartialEq + Into<Object> + Send + Sync + 'static {
    const KIND: Kind;

    fn meta(&self) -> &Meta;
    fn into_object(self: Arc<Self>) -> Object;
}

const CAPI: (&str, &str) = ("cluster.x-k8s.io", "v1beta2");
const CONTROL_PLANE: (&str, &str) = ("controlplane.cluster.x-k8s.io", "v1beta2");
const OURS: (&str, &str) = (api::GROUP, api::VERSION);

macro_rules! kinds {
    ($($view:ident: $api:ident $name:literal $plural:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
        pub enum Kind {
            $(#[strum(to_string = $name)] $view,)*
        }

        /// A view of any kind.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Object {
            $($view(Arc<$view>),)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$view,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$view => $name,)* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$view => $plural,)* }
            }

            fn api(self) -> (&'static str, &'static str) {
                match self { $(Self::$view => $api,)* }
            }

            pub fn parse(self, json: &str) -> serde_json::Result<Object> {
                match self { $(Self::$view => serde_json::from_str::<$view>(json).map(Object::from),)* }
            }
        }

        impl Object {
            pub fn kind(&self) -> Kind {
                match self { $(Self::$view(_) => Kind::$view,)* }
            }

            pub fn meta(&self) -> &Meta {
                match self { $(Self::$view(view) => &view.meta,)* }
            }
        }

        $(
            impl View for $view {
                const KIND: Kind = Kind::$view;

                fn meta(&self) -> &Meta {
                    &self.meta
                }

                fn into_object(self: Arc<Self>) -> Object {
                    Object::$view(self)
                }
            }

            impl From<$view> for Object {
                fn from(view: $view) -> Self {
                    Self::$view(Arc::new(view))
                }
            }
        )*
    };
}

kinds! {
    Cluster: CAPI "Cluster" "clusters",
    MachineDeployment: CAPI "MachineDeployment" "machinedeployments",
    MachineSet: CAPI "MachineSet" "machinesets",
    MachinePool: CAPI "MachinePool" "machinepools",
    ControlPlane: CONTROL_PLANE "KubeadmControlPlane" "kubeadmcontrolplanes",
    Machine: CAPI "Machine" "machines",
    HealthCheck: CAPI "MachineHealthCheck" "machinehealthchecks",
    MachineRefresh: OURS "MachineRefresh" "machinerefreshes",
    PoolRefresh: OURS "PoolRefresh" "poolrefreshes",
    Policy: OURS "RefreshPolicy" "refreshpolicies",
    Remediation: OURS "RefreshRemediation" "refreshremediations",
    FleetPolicy: OURS "FleetRefreshPolicy" "fleetrefreshpolicies",
}

impl AsRef<Meta> for Object {
    fn as_ref(&self) -> &Meta {
        self.meta()
    }
}

impl Kind {
    pub fn group(self) -> &'static str {
        self.api().0
    }

    pub fn version(self) -> &'static str {
        self.api().1
    }

    pub fn api_version(self) -> String {
        format!("{}/{}", self.group(), self.version())
    }

    pub fn is_namespaced(self) -> bool {
        self != Self::FleetPolicy
    }

    /// The path of the collection in a namespace. For the empty one, or a kind that has none, that of all its objects.
    pub fn path(self, namespace: &str) -> String {
        match self.is_namespaced() && !namespace.is_empty() {
            true => format!("/apis/{}/namespaces/{namespace}/{}", self.api_version(), self.plural()),
            false => format!("/apis/{}/{}", self.api_version(), self.plural()),
        }
    }
}
