package resources

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	maxFileBytes  = 8 << 20
	maxInputBytes = 64 << 20
	maxResources  = 100_000
)

// A Set is the manifests of some files, in the order in which they were read.
type Set struct {
	Topics []*Topic
	Users  []*User
	// Others are objects of kinds that are not Klamm's, such as a Deployment in the same file.
	Others []Other

	secrets          map[string][]secret
	problems         []error
	bytes, resources int
}

// Other names an object that is passed over.
type Other struct{ Kind, Name string }

// Read reads files, the manifests directly in directories, and for "-" the input. If cluster is not empty, it keeps
// only the resources that are labelled for it. The error lists each Problem.
func Read(paths []string, input io.Reader, cluster string) (*Set, error) {
	s := &Set{secrets: map[string][]secret{}}
	read := map[string]bool{}
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			s.problems = append(s.problems, err)
		}
		for _, file := range files {
			if !read[filepath.Clean(file)] && !s.isFull() {
				read[filepath.Clean(file)] = true
				s.readFile(file, input)
			}
		}
	}
	if len(s.problems) == 0 {
		s.choose(cluster)
	}
	if len(s.problems) == 0 {
		s.checkTogether()
	}
	return s, Join(s.problems)
}

// Join is errors.Join for as many problems as are worth reading.
func Join(problems []error) error {
	if len(problems) >= maxProblems {
		problems = append(problems[:maxProblems:maxProblems], fmt.Errorf("only the first %d problems are shown", maxProblems))
	}
	return errors.Join(problems...)
}

func (s *Set) isFull() bool {
	return len(s.problems) >= maxProblems || s.bytes > maxInputBytes || s.resources > maxResources
}

func filesAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := entry.Name()
		if indexFold([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) >= 0 && !entry.IsDir() && !strings.HasPrefix(name, ".") {
			files = append(files, filepath.Join(path, name))
		}
	}
	if err == nil && len(files) == 0 {
		err = &Problem{File: path, Reason: errors.New("no .yaml, .yml or .json file is directly in this directory")}
	}
	return files, err
}

func (s *Set) readFile(name string, input io.Reader) {
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			s.problems = append(s.problems, err)
			return
		}
		defer file.Close() //nolint:errcheck // it is only read
		input = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if s.bytes += len(text); len(text) > maxFileBytes || s.bytes > maxInputBytes {
		err = fmt.Errorf("a file may have %d MiB, and all together %d MiB; split them", maxFileBytes>>20, maxInputBytes>>20)
	}
	if err != nil {
		s.problems = append(s.problems, &Problem{File: name, Reason: err})
		return
	}
	d := &decoder{origin: &origin{file: name}}
	for documents := yaml.NewDecoder(strings.NewReader(asYAML(text))); !d.exhausted() && !s.isFull(); {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			d.problems = append(d.problems, syntaxProblem(name, err))
			break
		}
		s.readObject(d, document.Content[0], true)
	}
	s.problems = append(s.problems, d.problems...)
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// asYAML rewrites what the parser would refuse: the byte order marks of joined files, and JSON's escapes of a slash and
// of a surrogate pair.
func asYAML(text []byte) string {
	if !json.Valid(text) {
		return strings.ReplaceAll(string(text), "\n\ufeff", "\n")
	}
	return jsonEscape.ReplaceAllStringFunc(string(text), func(escape string) string {
		if escape == `\/` || len(escape) > 2 {
			_ = json.Unmarshal([]byte(`"`+escape+`"`), &escape) // the whole text is valid
		}
		return escape
	})
}

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

func syntaxProblem(file string, err error) error {
	problem := &Problem{File: file, Reason: err}
	if parts := syntaxError.FindStringSubmatch(err.Error()); parts != nil {
		problem.Line, _ = strconv.Atoi(parts[1])           // some errors have no line
		if strings.HasPrefix(parts[2], "unknown anchor") { // whose name may be a password
			parts[2] = `an alias has no anchor; put quotes around a value that begins with *, as in "*"`
		}
		problem.Reason = errors.New("not valid YAML or JSON: " + parts[2])
	}
	return problem
}

func (s *Set) readObject(d *decoder, node *yaml.Node, mayBeList bool) {
	d.origin = &origin{file: d.file, lines: map[string]int{"": node.Line}}
	if node = d.visit(node, ""); node == nil {
		return
	}
	if s.resources++; s.resources > maxResources {
		d.refuse("", "the files have more than %d resources; apply them in parts", maxResources)
		return
	}
	switch kind := d.identify(node); {
	case kind == "":
	case kind == TopicKind:
		s.Topics = append(s.Topics, d.topic(node))
	case kind == UserKind:
		s.Users = append(s.Users, d.user(node))
	case kind == "Secret":
		name, secret := d.secret(node)
		s.secrets[name] = append(s.secrets[name], secret)
	case !slices.Contains(kinds, kind):
		s.Others = append(s.Others, Other{shortened(kind), shortened(d.peek(node, "metadata", "name"))})
	case !mayBeList:
		d.refuse("kind", "a list cannot hold a list")
	default:
		var list struct {
			APIVersion ignored      `field:"apiVersion"`
			Kind       ignored      `field:"kind"`
			Metadata   ignored      `field:"metadata"`
			Items      []*yaml.Node `field:"items"`
		}
		d.decode(node, reflect.ValueOf(&list).Elem(), "")
		for _, item := range list.Items {
			if item != nil && !s.isFull() {
				s.readObject(d, item, false)
			}
		}
	}
}

var kinds = []string{TopicKind, UserKind, "Secret", "List", TopicKind + "List", UserKind + "List"}

// isOtherKind tells another program's kind from a slip for one of Klamm's, which must not be passed over.
func isOtherKind(kind, version string) bool {
	if group, _, _ := strings.Cut(version, "/"); strings.EqualFold(group, Group) {
		return indexFold([]string{
			"Kafka", "KafkaNodePool", "KafkaConnect", "KafkaConnector", "KafkaBridge", "KafkaMirrorMaker", "KafkaMirrorMaker2", "KafkaRebalance",
		}, kind) >= 0
	}
	return version != "" && config.Nearest(strings.ToLower(kind), []string{"kafkatopic", "kafkauser", "secret"}, 2) == ""
}

// identify names the object for its problems, and returns its kind, or nothing if it has refused it.
func (d *decoder) identify(node *yaml.Node) string {
	before := len(d.problems)
	if d.entries(node, "", 0); len(d.problems) > before {
		return ""
	}
	kind, version := d.peek(node, "kind"), d.peek(node, "apiVersion")
	i := indexFold(kinds, kind)
	switch {
	case kind == "":
		d.refuse("kind", "it is required")
		return ""
	case i < 0 && isOtherKind(kind, version):
		return kind
	case i < 0:
		d.refuse("kind", "%q is not a kind that Klamm applies%s", shortened(kind), advice(kind, kinds[:4]))
		return ""
	}
	kind = kinds[i]
	d.object = strings.TrimSpace(kind + " " + shortened(d.peek(node, "metadata", "name")))
	versions := []string{"v1"}
	if strings.HasPrefix(kind, "Kafka") {
		versions = Versions()
		for i := range versions {
			versions[i] = Group + "/" + versions[i]
		}
	}
	if indexFold(versions, version) < 0 {
		d.refuse("apiVersion", "want %s, not %q", strings.Join(versions, " or "), shortened(version))
		return ""
	}
	return kind
}

// peek returns the text under some keys. It leaves their problems for the decoding that follows.
func (d *decoder) peek(node *yaml.Node, keys ...string) string {
	path, before := "", len(d.problems)
	for _, key := range keys {
		entries := d.entries(node, path, 0)
		if d.effort <= maxEffort {
			d.problems = d.problems[:before]
		}
		i := slices.IndexFunc(entries, func(e entry) bool { return strings.EqualFold(e.key, key) })
		if i < 0 {
			return ""
		}
		path = d.enter(path, key, entries[i].line)
		if node = d.visit(entries[i].value, path); node == nil {
			return ""
		}
	}
	return strings.TrimSpace(node.Value)
}
