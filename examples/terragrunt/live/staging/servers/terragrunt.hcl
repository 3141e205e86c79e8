include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../../modules//servers"
}

dependency "network" {
  config_path  = "../network"
  mock_outputs = { id = "not-made-yet" }
}

inputs = {
  network_id = dependency.network.outputs.id
}
