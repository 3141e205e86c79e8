// The parity suite's provider. Its one resource, parity_account, has a write-only argument and an identity.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func main() {
	options := providerserver.ServeOpts{Address: "example.test/tofubot/parity"}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return parity{} }, options); err != nil {
		log.Fatal(err)
	}
}

type parity struct{}

func (parity) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "parity"
}
func (parity) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (parity) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}
func (parity) DataSources(context.Context) []func() datasource.DataSource                        { return nil }
func (parity) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return account{} }}
}

// account is a file in the folder $CLOUD, which holds the password.
type account struct{}

var name = path.Root("name")

func (account) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "parity_account"
}

func (account) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name":        schema.StringAttribute{Required: true},
		"password_wo": schema.StringAttribute{Optional: true, WriteOnly: true},
		"revision":    schema.Int64Attribute{Optional: true},
	}
}

func (account) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{"name": identityschema.StringAttribute{RequiredForImport: true}}
}

func (account) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
	resp.Diagnostics = append(save(ctx, req.Config), identify(ctx, resp.State, resp.Identity)...)
}

func (account) Read(ctx context.Context, _ resource.ReadRequest, resp *resource.ReadResponse) {
	resp.Diagnostics = identify(ctx, resp.State, resp.Identity)
}

func (account) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
	resp.Diagnostics = append(save(ctx, req.Config), identify(ctx, resp.State, resp.Identity)...)
}

func (account) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

func (account) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughWithIdentity(ctx, name, name, req, resp)
}

func save(ctx context.Context, config tfsdk.Config) diag.Diagnostics {
	var file, password types.String
	problems := append(config.GetAttribute(ctx, name, &file), config.GetAttribute(ctx, path.Root("password_wo"), &password)...)
	if err := os.WriteFile(filepath.Join(os.Getenv("CLOUD"), file.ValueString()), []byte(password.ValueString()), 0o600); err != nil {
		problems.AddError("Cannot save the account", err.Error())
	}
	return problems
}

func identify(ctx context.Context, state tfsdk.State, identity *tfsdk.ResourceIdentity) diag.Diagnostics {
	var value types.String
	return append(state.GetAttribute(ctx, name, &value), identity.SetAttribute(ctx, name, value)...)
}
