package hcl

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"go.yaml.in/yaml/v3"
)

// functions are those that people build paths, keys and credentials with.
var functions = map[string]function.Function{
	"can": tryfunc.CanFunc, "try": tryfunc.TryFunc,
	"chomp": stdlib.ChompFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
	"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc,
	"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "format": stdlib.FormatFunc,
	"join": stdlib.JoinFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
	"keys": stdlib.KeysFunc, "lower": stdlib.LowerFunc, "merge": stdlib.MergeFunc, "regex": stdlib.RegexFunc,
	"reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "split": stdlib.SplitFunc,
	"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
	"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
	"csvdecode": stdlib.CSVDecodeFunc, "formatlist": stdlib.FormatListFunc, "range": stdlib.RangeFunc, "setproduct": stdlib.SetProductFunc,
	"values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	"toset":    stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"coalesce": loose(coalesce), "length": loose(length), "lookup": loose(lookup), "replace": loose(replace),
	"sensitive": loose(first), "nonsensitive": loose(first),
	"basename":     onString(func(s string) (any, error) { return path.Base(s), nil }),
	"dirname":      onString(func(s string) (any, error) { return path.Dir(s), nil }),
	"base64encode": onString(func(s string) (any, error) { return base64.StdEncoding.EncodeToString([]byte(s)), nil }),
	"base64decode": onString(func(s string) (any, error) {
		data, err := base64.StdEncoding.DecodeString(s)
		return string(data), err
	}),
	"yamldecode": onString(func(s string) (value any, err error) {
		err = yaml.Unmarshal([]byte(s), &value)
		return value, err
	}),
}

// unknowable stands in for any other function. An error in its place would make try() pick a
// fallback that the tool does not.
var unknowable = loose(func([]cty.Value) (cty.Value, error) { return cty.DynamicVal, nil })

func (s *scope) functionsFor(expr hclsyntax.Expression) map[string]function.Function {
	used := map[string]function.Function{}
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			used[call.Name] = s.function(strings.TrimPrefix(call.Name, "core::"))
		}
		return nil
	})
	return used
}

func (s *scope) function(name string) function.Function {
	switch name {
	case "fileset":
		if s.committedOnly {
			return loose(s.committedFileset)
		}
	case "abspath":
		return onString(func(file string) (any, error) { return s.absolute(file), nil })
	case "pathexpand":
		return onString(func(file string) (any, error) { return s.expandHome(file), nil })
	case "file", "filebase64":
		return onString(func(file string) (any, error) {
			data, err := s.read(file)
			if name == "filebase64" {
				return base64.StdEncoding.EncodeToString(data), err
			}
			return string(data), err
		})
	}
	if f, known := functions[name]; known {
		return f
	}
	return unknowable
}

func (s *scope) committedFileset(args []cty.Value) (cty.Value, error) {
	dir, dirKnown := asString(args[0])
	glob, globKnown := asString(args[1])
	if !dirKnown || !globKnown {
		return cty.DynamicVal, nil
	}
	dir, _ = s.env.repo.locate(s.stack, dir)
	names := []cty.Value{}
	for _, file := range s.env.glob(path.Join(globEscaper.Replace(dir), glob)) {
		if relative, err := filepath.Rel(dir, file); err == nil && s.env.committed(file) {
			names = append(names, cty.StringVal(relative))
		}
	}
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), nil
	}
	return cty.SetVal(names), nil
}

func (s *scope) absolute(file string) string {
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return s.env.repo.abs(path.Join(s.stack, file))
}

func (s *scope) expandHome(file string) string {
	if rest, found := strings.CutPrefix(file, "~/"); found && !s.committedOnly {
		return filepath.Join(string(os.PathSeparator), s.env.Getenv("HOME"), rest)
	}
	return file
}

// read returns a file as the tool would find it from the stack's folder.
func (s *scope) read(file string) ([]byte, error) {
	file = s.absolute(s.expandHome(file))
	name, inside := s.env.repo.locate(".", file)
	if s.committedOnly && !s.env.committed(name) {
		return nil, fs.ErrNotExist
	}
	if variable, placed := s.env.Settings.Files[name]; inside && placed {
		return s.env.readVariable(variable)
	}
	if s.readsAnywhere {
		return readFile(file)
	}
	return s.env.repo.read(name)
}

// loose makes a function that takes any arguments. The library turns its panics into errors.
func loose(compute func(args []cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return compute(args) },
	})
}

// onString makes a function of one string, whose result is unknown where it fails.
func onString(compute func(string) (any, error)) function.Function {
	return loose(func(args []cty.Value) (cty.Value, error) {
		if s, known := asString(args[0]); known {
			if result, err := compute(s); err == nil {
				return fromPlain(result), nil
			}
		}
		return cty.DynamicVal, nil
	})
}

func first(args []cty.Value) (cty.Value, error) { return args[0], nil }

// The library's functions of the next four names differ from the tool's.

func coalesce(args []cty.Value) (cty.Value, error) {
	for _, arg := range args {
		if s, known := asString(arg); !arg.IsNull() && (!known || s != "") {
			return arg, nil
		}
	}
	return cty.NilVal, errors.New("all arguments are empty")
}

func length(args []cty.Value) (cty.Value, error) {
	switch {
	case !args[0].IsKnown():
		return cty.UnknownVal(cty.Number), nil
	case args[0].Type() == cty.String:
		return stdlib.Strlen(args[0])
	}
	return args[0].Length(), nil
}

func lookup(args []cty.Value) (cty.Value, error) {
	key, known := asString(args[1])
	if !known || !hasFields(args[0]) {
		return cty.DynamicVal, nil
	}
	if found, ok := args[0].AsValueMap()[key]; ok {
		return found, nil
	}
	if len(args) < 3 {
		return cty.NilVal, errors.New("no such key")
	}
	return args[2], nil
}

func replace(args []cty.Value) (cty.Value, error) {
	if old, _ := asString(args[1]); len(old) > 1 && old[0] == '/' && old[len(old)-1] == '/' {
		return stdlib.RegexReplace(args[0], cty.StringVal(old[1:len(old)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}
