# terraform_data stands in for a cloud's subnets. There is no backend block: tofubot adds one.
resource "terraform_data" "subnet" {
  for_each = {
    public  = "10.0.1.0/24"
    private = "10.0.2.0/24"
  }
  input = each.value
}
