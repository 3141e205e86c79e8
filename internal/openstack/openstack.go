// Package openstack asks the cloud what a plan cannot know: whether it will fit, whether what it
// names exists, and what was done by hand. It only reads. Its results are not yet masked.
package openstack

import "gitlab.com/tofubot/tofubot/internal/report"

// Stack is a planned root module.
type Stack struct {
	Path string
	Dir  string // where the provider runs, and looks for files
	// Getenv gives the provider's variables. Default: the inspector's.
	Getenv func(string) string
	Plan   []byte // from show -json
	// Environment is set where the code may serve others too.
	Environment string
	// Providers are the provider blocks, by key: "openstack", "openstack.alias", "module.x:openstack".
	Providers map[string]Provider
}

// Provider is a provider block.
type Provider struct {
	Args       map[string]string
	Unresolved []string // arguments that are set, to a value that could not be worked out
}

// Result is what the cloud had to say about one stack.
type Result struct {
	Findings []report.Finding
	// Quotas count all the stacks that were checked together, so stacks of one project share rows.
	Quotas []report.Quota
	// Owns lists the ids in the stack's state that another might take for strays.
	Owns []string
	// Names holds those of the projects, users and roles in its changes, by id.
	Names map[string]string
	Live  []Live
}

// Live is the value that an argument has in the cloud, where the plan shows a creation.
type Live struct{ Address, Argument, Value string }

// The findings. Their wording is in templates/openstack.md.tmpl.
const (
	Rebuild        report.Kind = "openstack-rebuild"
	Resize         report.Kind = "openstack-resize"
	VolumeReplaced report.Kind = "openstack-volume-replaced"
	OpenPort       report.Kind = "openstack-open-port"

	FlavorGone report.Kind = "openstack-flavor-gone"

	InUse        report.Kind = "openstack-in-use"
	HasPorts     report.Kind = "openstack-has-ports"
	ProjectHolds report.Kind = "openstack-project-holds"
	Exists       report.Kind = "openstack-exists"
	BelowUse     report.Kind = "openstack-below-use"
	CannotResize report.Kind = "openstack-cannot-resize"
	GrantsAdmin  report.Kind = "openstack-grants-admin"
	Unseen                   = report.CannotSee

	BlockOverridden report.Kind = "openstack-block-overridden"

	OverQuota      report.Kind = "openstack-over-quota"
	MayExceedQuota report.Kind = "openstack-may-exceed-quota"
	NotCounted     report.Kind = "openstack-not-counted"
	Missing        report.Kind = "openstack-missing"
	NameTwice      report.Kind = "openstack-name-twice"
	NoRoom         report.Kind = "openstack-no-room"
	Unchecked      report.Kind = "openstack-unchecked"

	Fault report.Kind = "openstack-fault"

	StrayRule                       = report.StrayRule
	StrayRulesUnchecked report.Kind = "openstack-stray-rules-unchecked"
	ServerAction        report.Kind = "openstack-server-action"
	ServicesDown        report.Kind = "openstack-services-down"
)

// Kinds lists every finding of this package.
func Kinds() []report.Kind {
	return []report.Kind{
		Rebuild, Resize, VolumeReplaced, OpenPort, FlavorGone, BlockOverridden,
		InUse, HasPorts, ProjectHolds, Exists, BelowUse, CannotResize, GrantsAdmin, Unseen,
		OverQuota, MayExceedQuota, NotCounted, Missing, NameTwice, NoRoom, Unchecked,
		Fault, StrayRule, report.Stray, report.DeclareEnvironment, StrayRulesUnchecked, ServerAction, ServicesDown,
	}
}
