package report

// Action is what a plan does to one object.
type Action string

// The actions. Other stands for one that this release does not know.
const (
	Create        Action = "create"
	Update        Action = "update"
	Replace       Action = "replace"              // destroy, then create
	CreateFirst   Action = "replace-create-first" // create, then destroy
	Delete        Action = "delete"
	Read          Action = "read"
	Move          Action = "move"   // a move and nothing else
	Import        Action = "import" // an import and nothing else
	Forget        Action = "forget"
	ForgetReplace Action = "forget-and-create"
	Other         Action = "other"
)

// Change is one planned change to a resource instance or an output.
type Change struct {
	Address string `json:"address"`
	// Block is the address without instance keys; instances of one block may collapse in a comment.
	Block     string   `json:"block,omitempty"`
	Module    string   `json:"module,omitempty"` // without instance keys
	Action    Action   `json:"action"`
	RawAction string   `json:"raw_action,omitempty"` // the tool's words, for Other
	Output    bool     `json:"output,omitempty"`
	Deposed   string   `json:"deposed,omitempty"`
	MovedFrom string   `json:"moved_from,omitempty"`
	Imported  bool     `json:"imported,omitempty"`
	ImportID  string   `json:"import_id,omitempty"`
	Reason    string   `json:"reason,omitempty"` // the tool's action_reason
	ForcedBy  []string `json:"forced_by,omitempty"`
	// Root is the address whose replacement leads to this one.
	Root string `json:"root,omitempty"`
	// Harm is set where the change destroys data that its action does not show.
	Harm  Kind   `json:"harm,omitempty"`
	Lines []Line `json:"lines,omitempty"`
	Compared
	// Noise marks a change that is no drift: it is ignored, or is a file that a fresh checkout lacks.
	Noise bool `json:"noise,omitempty"`
	// New marks a change that the previous or the reviewed plan did not hold.
	New bool `json:"new,omitempty"`
	Source
}

// Source says where a change comes from, as far as that is known.
type Source struct {
	// From is the merged merge request that asked for it. Left is set where the branch has it for another reason.
	From int64 `json:"from,omitempty"`
	Left bool  `json:"left,omitempty"`
	// Undoes is set if it takes back what was changed outside.
	Undoes bool `json:"undoes,omitempty"`
}

// Earlier reports whether it was on the branch without a merge request, which is 0 for one that is not merged.
func (s Source) Earlier(mergeRequest int64) bool {
	return !s.Undoes && (s.Left || s.From != 0 && s.From != mergeRequest)
}

// Compared is what a review and a drift check compare a change by.
type Compared struct {
	Hash Digest `json:"hash,omitzero"`
	// IfSecretsStay is the hash that a job gets whose secrets are those in the state, where that is another.
	IfSecretsStay *Digest `json:"if_secrets_stay,omitempty"`
	// Parts holds a short hash for each changed attribute, so that a refusal can name it.
	Parts  map[string]string `json:"parts,omitempty"`
	Orders []Order           `json:"orders,omitempty"`
	// Fingerprint is a hash of what is shown. It has no key, so it is the same in every job.
	Fingerprint Digest `json:"fingerprint,omitzero"`
}

// Replaces reports whether the change destroys an object and makes another.
func (c *Change) Replaces() bool { return c.Action == Replace || c.Action == CreateFirst }

// Destructive reports whether the change may destroy an object or its data.
func (c *Change) Destructive() bool {
	return !c.Output && (c.Action == Delete || c.Action == Other || c.Replaces() || c.Harm != "")
}

// Op says how a line of a diff differs.
type Op byte

// The ops are the signs that stand before a line.
const (
	Same    Op = ' '
	Added   Op = '+'
	Removed Op = '-'
	Changed Op = '~'
	Hidden  Op = '#' // stands for Count unchanged neighbours
)

// Line is one line of a diff. Old is set only where Op is Changed.
type Line struct {
	Op     Op     `json:"op"`
	Depth  int    `json:"depth,omitempty"`
	Key    string `json:"key,omitempty"`
	Old    string `json:"old,omitempty"`
	Text   string `json:"text,omitempty"`
	Count  int    `json:"count,omitempty"`
	Forces bool   `json:"forces,omitempty"`
}

// Counts are the numbers in a verdict. A moved or imported object that also changes counts twice.
type Counts struct {
	Create  int `json:"create,omitempty"`
	Update  int `json:"update,omitempty"`
	Replace int `json:"replace,omitempty"`
	Delete  int `json:"delete,omitempty"`
	Read    int `json:"read,omitempty"`
	Move    int `json:"move,omitempty"`
	Import  int `json:"import,omitempty"`
	Forget  int `json:"forget,omitempty"`
	Other   int `json:"other,omitempty"`
	Outputs int `json:"outputs,omitempty"`
}

// Count adds up the changes of the stacks.
func Count(stacks ...Stack) Counts {
	var n Counts
	for _, s := range stacks {
		for i := range s.Changes {
			n.add(&s.Changes[i])
		}
	}
	return n
}

func (n *Counts) add(c *Change) {
	if c.Output {
		n.Outputs++
		return
	}
	if c.MovedFrom != "" {
		n.Move++
	}
	if c.Imported {
		n.Import++
	}
	switch c.Action {
	case Create:
		n.Create++
	case Update:
		n.Update++
	case Replace, CreateFirst:
		n.Replace++
	case Delete:
		n.Delete++
	case Read:
		n.Read++
	case Forget:
		n.Forget++
	case ForgetReplace:
		n.Forget++
		n.Create++
	case Other:
		n.Other++
	case Move, Import:
	}
}
