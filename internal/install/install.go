// Package install works out the files that put tofubot in a repository. It does no I/O.
package install

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/templates"
)

const (
	// RootFile is the project's CI file, unless its settings name another.
	RootFile = config.ProjectCIFile
	// OwnFile includes the component for each environment. It is all that the jobs branch runs.
	OwnFile = config.OwnCIFile
	// ComponentFile is the project's copy of the component, since its bot can read no other private project.
	ComponentFile = ".gitlab/tofubot/component.yml"
)

const (
	ownHeader = `# tofubot's jobs. Give them inputs here, and run tofubot init after adding an environment.
# Comments and schedules run this file alone, on the branch ` + config.JobsBranch + `. So their variables and overrides belong here too.
`
	componentHeader = "# tofubot init and tofubot setup write this file, and overwrite any edit. Inputs go in " + OwnFile + ".\n"
)

// Request is what a repository's CI files are to be.
type Request struct {
	// Read returns a file of the repository, or "" if there is none.
	Read func(path string) string
	// Paths lists its files, for includes with wildcards.
	Paths []string
	// CIFile is the project's own, or "" if that is kept elsewhere.
	CIFile string
	// Settings name the environments. Where they list none, Environment is the one of a new install.
	Settings    *config.File
	Environment string
	// Component is a published one to use in place of a copy, as in tools/tofubot@v1.0.0.
	Component string
	// Checksums are those of the uploaded binaries, by architecture. With none, the copy keeps its own.
	Checksums map[string]string
}

// File is one to write.
type File struct{ Path, Content string }

// Result is what to write, and what to tell.
type Result struct {
	Files        []File // only those that change
	Environments []string
	OwnFile      string // its content
	// UsesCopy is set if some job fetches tofubot from the package registry.
	UsesCopy bool
	Notes    []string
	// ByHand says what to do to a CI file that could not be edited.
	ByHand string
}

type installer struct {
	Request
	Result
	root, own *yaml.Node
	// files are the project's CI file and those of the repository that it always includes, in the order that GitLab merges them.
	files []*teamFile
	// unseen names the includes that are not among them.
	unseen []string
}

func (i *installer) note(format string, args ...any) {
	i.Notes = append(i.Notes, fmt.Sprintf(format, args...))
}

func (i *installer) write(path, content string) {
	if strings.ReplaceAll(i.Read(path), "\r\n", "\n") != strings.ReplaceAll(content, "\r\n", "\n") { // git may have changed the line ends
		i.Files = append(i.Files, File{path, content})
	}
}

// Plan installs, or upgrades. For files that are as they should be, it has nothing to write.
func Plan(r Request) (Result, error) {
	if project, version, _ := strings.Cut(r.Component, "@"); r.Component != "" && (!strings.Contains(project, "/") || version == "") {
		return Result{}, fmt.Errorf("--component is %q; give a project's path and a tag, as in tools/tofubot@v1.0.0", r.Component)
	}
	ownText := r.Read(OwnFile)
	if ownText == "" {
		ownText = ownHeader
	}
	own, err := parse(ownText)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w; correct it, or delete it to have it written anew", OwnFile, err)
	}
	i := &installer{Request: r, own: own.root, root: mapping()}
	rootErr := i.readTeamFiles()
	if err := i.checkIncludes(); err != nil {
		return Result{}, err
	}
	upgrade := i.adoptIncludes()
	fresh := len(i.components(i.own)) == 0
	i.includeEnvironments()
	i.carryOver(upgrade)
	if fresh && i.UsesCopy {
		i.chooseRunner()
	}
	if ownText, err = own.text(); err != nil {
		return Result{}, fmt.Errorf("%s cannot be edited safely, since %w; write it in YAML's block style", OwnFile, err)
	}
	i.OwnFile = ownText
	i.write(OwnFile, ownText)
	if i.UsesCopy {
		i.write(ComponentFile, i.componentCopy())
	}
	i.editTeamFiles(upgrade, rootErr)
	return i.Result, nil
}

var checksumsInput = regexp.MustCompile(`(?s)\n    checksums:.*?\n      default: "([^"]*)"`)

// Checksums reads those of a copy of the component, by architecture.
func Checksums(component string) map[string]string {
	sums := map[string]string{}
	if match := checksumsInput.FindStringSubmatch(component); match != nil {
		for pair := range strings.FieldsSeq(match[1]) {
			arch, sum, _ := strings.Cut(pair, "=")
			sums[arch] = sum
		}
	}
	return sums
}

func (i *installer) componentCopy() string {
	sums := Checksums(i.Read(ComponentFile))
	for arch, sum := range i.Checksums {
		// Another architecture's binary is of this release only while this one's is unchanged.
		if sums[arch] != sum {
			sums = i.Checksums
		}
	}
	var pairs []string
	for arch, sum := range sums {
		pairs = append(pairs, arch+"="+sum)
	}
	slices.Sort(pairs)
	at := checksumsInput.FindStringSubmatchIndex(templates.Component)[2]
	return componentHeader + templates.Component[:at] + strings.Join(pairs, " ") + templates.Component[at:]
}
