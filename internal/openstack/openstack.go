// Package openstack asks the cloud what a plan cannot know: whether it will fit, whether what it
// names exists, and what was done by hand. It only reads. Its results are not yet masked.
package openstack

import "gitlab.com/tofubot/tofubot/internal/report"

// Stack is a planned root module.
type Stack struct {
	Path string
	Dir  string // where the provider runs, and looks for files
	Plan []byte // from show -json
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
	// Owns lists the ids of the security group rules in the stack's state.
	Owns []string
}

// The findings. Their wording is in templates/openstack.md.tmpl.
const (
	Rebuild        report.Kind = "openstack-rebuild"
	Resize         report.Kind = "openstack-resize"
	VolumeReplaced report.Kind = "openstack-volume-replaced"
	OpenPort       report.Kind = "openstack-open-port"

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
		Rebuild, Resize, VolumeReplaced, OpenPort, BlockOverridden,
		OverQuota, MayExceedQuota, NotCounted, Missing, NameTwice, NoRoom, Unchecked,
		Fault, StrayRule, StrayRulesUnchecked, ServerAction, ServicesDown,
	}
}
