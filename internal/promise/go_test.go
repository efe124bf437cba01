package promise_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/promise"
)

const module = "github.com/klamm-io/klamm"

// loose are the functions outside the root package that another module can call all the same. None starts or reaches a
// node, none is promised, and there are to be no more.
var loose = []string{
	"coord.NewReply", "coord/coordtest.New", "netio.Secure", "segstore.FindFolders", "segstore.Newest",
}

// importable parses the packages that another module may import, by their folders. The root's is ".".
func importable(t *testing.T) map[string][]*ast.File {
	packages, root := map[string][]*ast.File{}, promise.Root(t)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch base := filepath.Base(name); {
		case err != nil || name == root:
			return err
		case entry.IsDir() && (base == "internal" || base == "testdata" || base[0] == '.' || name == filepath.Join(root, "test")):
			return fs.SkipDir
		case filepath.Ext(base) != ".go" || strings.HasSuffix(base, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "main" {
			folder := path.Dir("." + filepath.ToSlash(strings.TrimPrefix(name, root)))
			packages[folder] = append(packages[folder], file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

func TestPromisedGoAPI(t *testing.T) {
	var lines []string
	for _, file := range importable(t)["."] {
		for _, declaration := range file.Decls {
			offer(declaration, func(name string, kind ast.Expr) {
				lines = append(lines, strings.TrimSpace(name+" "+describe(kind)))
				if kind != nil && mentions(kind, func(qualifier, _ string) bool { return ownImport(file, qualifier) != "" }) {
					t.Errorf("%s hands out a type of another package of this module, which would freeze that too.", name)
				}
			})
		}
	}
	promise.Of(t, "go").Keep(t, lines)
}

// offer calls add for all that a declaration exports.
func offer(declaration ast.Decl, add func(name string, kind ast.Expr)) {
	if f, is := declaration.(*ast.FuncDecl); is {
		receiver := ""
		if f.Recv != nil {
			receiver = "(" + types.ExprString(f.Recv.List[0].Type) + ")."
		}
		if f.Name.IsExported() && (f.Recv == nil || ast.IsExported(strings.TrimLeft(receiver, "(*"))) {
			add(receiver+f.Name.Name, f.Type)
		}
		return
	}
	group := declaration.(*ast.GenDecl)
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				if name.IsExported() {
					add(fmt.Sprint(name, " ", group.Tok), spec.Type)
				}
			}
		case *ast.TypeSpec:
			if spec.Name.IsExported() {
				offerType(spec, add)
			}
		}
	}
}

// A struct may gain fields. Any other type, an interface above all, must stay whole.
func offerType(spec *ast.TypeSpec, add func(name string, kind ast.Expr)) {
	structure, is := spec.Type.(*ast.StructType)
	if !is {
		add(spec.Name.Name+" type", spec.Type)
		return
	}
	add(spec.Name.Name+" type struct", nil)
	for _, field := range structure.Fields.List {
		if len(field.Names) == 0 {
			add(spec.Name.Name+" embeds", field.Type)
		}
		for _, name := range field.Names {
			if name.IsExported() {
				add(spec.Name.Name+"."+name.Name, field.Type)
			}
		}
	}
}

// describe leaves out the names of parameters, on which no caller depends.
func describe(kind ast.Expr) string {
	f, is := kind.(*ast.FuncType)
	switch {
	case kind == nil:
		return ""
	case !is:
		return types.ExprString(kind)
	}
	list := func(fields *ast.FieldList) string {
		var kinds []string
		for i := 0; fields != nil && i < len(fields.List); i++ {
			kinds = append(kinds, slices.Repeat([]string{describe(fields.List[i].Type)}, max(1, len(fields.List[i].Names)))...)
		}
		return strings.Join(kinds, ", ")
	}
	return fmt.Sprintf("func(%s) (%s)", list(f.Params), list(f.Results))
}

// ownImport is the folder of the package of this module that a file knows by a name, if any.
func ownImport(file *ast.File, name string) string {
	for _, spec := range file.Imports {
		folder, own := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module+"/")
		if own && (spec.Name == nil && path.Base(folder) == name || spec.Name != nil && spec.Name.Name == name) {
			return folder
		}
	}
	return ""
}

// mentions reports whether any name in a type passes a test.
func mentions(kind ast.Node, test func(qualifier, name string) bool) (found bool) {
	ast.Inspect(kind, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field:
			found = found || mentions(node.Type, test)
			return false
		case *ast.SelectorExpr:
			found = found || test(types.ExprString(node.X), node.Sel.Name)
			return false
		case *ast.Ident:
			found = found || test("", node.Name)
		}
		return !found
	})
	return found
}

func TestNoOtherPackageCanBeUsedFromOutside(t *testing.T) {
	packages := importable(t)
	delete(packages, ".")
	var callable []string
	for folder, files := range packages {
		for _, file := range files {
			for _, declaration := range file.Decls {
				f, is := declaration.(*ast.FuncDecl)
				if is && f.Recv == nil && f.Name.IsExported() && !needsInternal(packages, folder, file, f.Type.Params, map[string]bool{}) {
					callable = append(callable, folder+"."+f.Name.Name)
				}
			}
		}
	}
	if slices.Sort(callable); !slices.Equal(callable, loose) {
		t.Errorf("Only the root package is for other modules, so every other function that they can import must take a type from "+
			"internal/, or move there.\nThey can call %q,\nand the known are %q.", callable, loose)
	}
}

// needsInternal reports whether a type is, or is made of, one that no other module can name.
func needsInternal(packages map[string][]*ast.File, folder string, file *ast.File, kind ast.Node, seen map[string]bool) bool {
	return mentions(kind, func(qualifier, name string) bool {
		home := folder
		if qualifier != "" {
			home = ownImport(file, qualifier)
		}
		if home == "" || seen[home+"."+name] {
			return false
		}
		seen[home+"."+name] = true
		return packages[home] == nil || slices.ContainsFunc(packages[home], func(declaring *ast.File) (needs bool) {
			ast.Inspect(declaring, func(node ast.Node) bool {
				if spec, is := node.(*ast.TypeSpec); is && spec.Name.Name == name {
					needs = needs || needsInternal(packages, home, declaring, spec.Type, seen)
				}
				_, isFunction := node.(*ast.FuncDecl)
				return !isFunction
			})
			return needs
		})
	})
}
