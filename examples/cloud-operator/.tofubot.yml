apply:
  before_merge: false

guardrails:
  protect: ["openstack_networking_network_v2.*"]

# Both clouds keep their state under the same bucket and key, each on its own Ceph.
environments:
  staging:
    store: staging-ceph
    variables:
      services_cidr: 172.20.0.0/24
  production:
    after: staging
    store: production-ceph
    variables:
      services_cidr: 172.21.0.0/24
