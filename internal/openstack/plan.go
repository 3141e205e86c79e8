package openstack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/address"
	"gitlab.com/tofubot/tofubot/internal/config"
)

const (
	serverType = "openstack_compute_instance_v2"
	flavorType = "openstack_compute_flavor_v2"
	keyType    = "openstack_compute_keypair_v2"
	groupType  = "openstack_networking_secgroup_v2"
	ruleType   = "openstack_networking_secgroup_rule_v2"

	networkType = "openstack_networking_network_v2"
	subnetType  = "openstack_networking_subnet_v2"
	projectType = "openstack_identity_project_v3"
	userType    = "openstack_identity_user_v3"
)

var openstackType = regexp.MustCompile(`"[tT]ype"\s*:\s*"` + TypePrefix)

// Uses reports whether the plan has an OpenStack resource or data source.
func Uses(plan []byte) bool { return openstackType.Match(plan) }

// values is a JSON object: an object's attributes, their unknown marks, or their expressions.
type values map[string]any

func (v values) text(name string) string {
	s, _ := v[name].(string)
	return s
}

func (v values) number(name string) int {
	n, _ := strconv.ParseFloat(fmt.Sprint(v[name]), 64) // gophercloud gives a json.Number
	return int(n)
}

func (v values) flag(name string) bool { return v[name] == true }

func (v values) object(name string) values {
	object, _ := v[name].(map[string]any)
	return object
}

func (v values) blocks(name string) []values {
	list, _ := v[name].([]any)
	blocks := make([]values, len(list))
	for i, item := range list {
		blocks[i], _ = item.(map[string]any)
	}
	return blocks
}

func (v values) texts(name string) (texts []string) {
	list, _ := v[name].([]any)
	for _, item := range list {
		if text, known := item.(string); known {
			texts = append(texts, text)
		}
	}
	return texts
}

// refersTo reports whether one of these expressions, or of a nested block's, uses the address.
func (v values) refersTo(address string) bool {
	for name := range v {
		if slices.Contains(v.object(name).texts("references"), address) ||
			slices.ContainsFunc(v.blocks(name), func(nested values) bool { return nested.refersTo(address) }) {
			return true
		}
	}
	return false
}

// plan is the OpenStack part of a plan.
type plan struct {
	resources []*resource
	// configured holds the keys of the provider blocks that have arguments.
	configured map[string]bool
	// runsCommands is set where a local-exec provisioner will run, which may do anything to the cloud.
	runsCommands bool
	// knowsEnvironment is set if the root declares the variable for that.
	knowsEnvironment bool
}

// resource is a managed OpenStack object, and what the plan does to it.
type resource struct {
	stack                  int
	address, module, kind  string
	block                  string // its address within its module, with no key
	provider               string
	actions                tfjson.Actions
	before, after, unknown values
	expressions            values // nil where the plan has no configuration for it
	reason                 string
	forcedBy               [][]any
	remembered             values // the state before the refresh, where that found a difference
}

type rawChange struct {
	Address, Mode, Type, Name, Deposed string
	Module                             string `json:"module_address"`
	Reason                             string `json:"action_reason"`
	Change                             struct {
		ForcedBy      [][]any `json:"replace_paths"`
		Actions       tfjson.Actions
		Before, After values
		Unknown       any `json:"after_unknown"`
		BeforeMarks   any `json:"before_sensitive,omitempty"`
		AfterMarks    any `json:"after_sensitive,omitempty"`
	}
}

type rawModule struct {
	Resources []rawBlock
	Variables map[string]struct{}
	Calls     map[string]struct{ Module rawModule } `json:"module_calls"`
}

type rawBlock struct {
	Address      string
	Provider     string `json:"provider_config_key"`
	Expressions  values
	Provisioners []struct{ Type string }
}

func (m rawModule) index(prefix string, blocks map[string]rawBlock) {
	for _, block := range m.Resources {
		blocks[prefix+block.Address] = block
	}
	for name, call := range m.Calls {
		call.Module.index(prefix+"module."+name+".", blocks)
	}
}

var blockAddress = address.Block

type rawPlan struct {
	Changes       []rawChange `json:"resource_changes"`
	Drift         []rawChange `json:"resource_drift"`
	Configuration struct {
		Providers map[string]struct{ Expressions values } `json:"provider_config"`
		Root      rawModule                               `json:"root_module"`
	}
}

func parsePlan(data []byte) (*plan, error) {
	var raw rawPlan
	if err := json.Unmarshal(data, &raw); err != nil {
		return nil, fmt.Errorf("read the plan's JSON: %w", err)
	}
	p := &plan{configured: map[string]bool{}}
	_, p.knowsEnvironment = raw.Configuration.Root.Variables[config.EnvironmentVariable]
	for key, provider := range raw.Configuration.Providers {
		p.configured[key] = len(provider.Expressions) > 0
	}
	blocks := map[string]rawBlock{}
	raw.Configuration.Root.index("", blocks)
	remembered := map[string]values{}
	for _, c := range raw.Drift {
		remembered[c.Address+c.Deposed] = c.Change.Before
	}
	for _, c := range raw.Changes {
		block := blocks[blockAddress(c.Address)]
		for _, provisioner := range block.Provisioners {
			p.runsCommands = p.runsCommands || provisioner.Type == "local-exec" && slices.Contains(c.Change.Actions, tfjson.ActionCreate)
		}
		if c.Mode != string(tfjson.ManagedResourceMode) || !strings.HasPrefix(c.Type, "openstack_") {
			continue
		}
		if block.Address != "" && block.Expressions == nil {
			block.Expressions = values{}
		}
		unknown, _ := c.Change.Unknown.(map[string]any)
		p.resources = append(p.resources, &resource{
			block: block.Address, address: c.Address, module: c.Module, kind: c.Type, provider: block.Provider,
			actions: c.Change.Actions, before: c.Change.Before, after: c.Change.After, unknown: unknown,
			expressions: block.Expressions, remembered: remembered[c.Address+c.Deposed], reason: c.Reason, forcedBy: c.Change.ForcedBy,
		})
	}
	return p, nil
}

func (r *resource) id() string    { return r.before.text("id") }
func (r *resource) creates() bool { return slices.Contains(r.actions, tfjson.ActionCreate) }
func (r *resource) deletes() bool { return slices.Contains(r.actions, tfjson.ActionDelete) }
func (r *resource) updates() bool { return r.actions.Update() }
func (r *resource) acts() bool    { return r.creates() || r.deletes() || r.updates() }

// standsFor lists the ids of the objects that come and go with the resource.
func (r *resource) standsFor() []string {
	ids := []string{r.id()}
	if r.kind == serverInterfaceType {
		ids = append(ids, r.before.text("port_id"))
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

func (r *resource) isVolume() bool {
	return slices.Contains([]string{"openstack_blockstorage_volume_v2", "openstack_blockstorage_volume_v3"}, r.kind)
}

// changes reports whether an update in place gives one of the attributes another value, or may.
func (r *resource) changes(names ...string) bool {
	return r.updates() && slices.ContainsFunc(names, func(name string) bool {
		return r.unknown.flag(name) || !isEmpty(r.before[name], r.after[name]) && !reflect.DeepEqual(r.before[name], r.after[name])
	})
}

func isEmpty(all ...any) bool {
	return !slices.ContainsFunc(all, func(value any) bool {
		list, isList := value.([]any)
		return value != nil && value != "" && (!isList || len(list) > 0)
	})
}

// pending reports whether the code sets the attribute to a value that only the apply will know. The
// plan marks an attribute that the code leaves to the cloud in just the same way.
func (r *resource) pending(name string) bool {
	return r.unknown.flag(name) && (r.expressions == nil || r.expressions[name] != nil)
}

// wants returns the text that the apply will send for the attribute, if it sends any.
func (r *resource) wants(name string) string {
	if r.creates() || r.changes(name) {
		return r.after.text(name)
	}
	return ""
}

// reference names a flavor, an image, a network or a keypair. The zero value is one not yet known.
type reference struct{ id, name string }

func (ref reference) String() string { return cmp.Or(ref.id, ref.name) }

// wantsOf returns the flavor or the image that a server is to get. An id beats a name, but an update
// of the name leaves the old id in the plan.
func (r *resource) wantsOf(what string) reference {
	if id := r.wants(what + "_id"); id != "" || r.pending(what+"_id") {
		return reference{id: id}
	}
	return reference{name: r.wants(what + "_name")}
}

// bootsFromImage reports whether a server uses its image argument, and a root disk on its compute node.
func bootsFromImage(server values) bool {
	devices := server.blocks("block_device")
	return len(devices) == 0 || slices.ContainsFunc(devices, func(device values) bool {
		return device.text("source_type") == "image" && device.text("destination_type") == "local"
	})
}
