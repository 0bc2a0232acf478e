# To read the template that `tryFirst` names.
- apiGroups: ["infrastructure.cluster.x-k8s.io"]
  resources: [metal3remediationtemplates, hetznerbaremetalremediationtemplates, hcloudremediationtemplates]
  verbs: [get]
# To ask for a sick Machine's reboot, and to withdraw the request.
- apiGroups: ["infrastructure.cluster.x-k8s.io"]
  resources: [metal3remediations, hetznerbaremetalremediations, hcloudremediations]
  verbs: [get, create, delete]
