package kubernetes

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

// buildImage returns the directory of the two programs. The shell and its tools are this machine's.
func buildImage(t *testing.T) string {
	dir := filepath.Dir(broker.Binary(t))
	broker.Command{Args: []string{"go", "build", "-o", dir, "./cmd/klamm-operator"}, Dir: "../..", Env: []string{"CGO_ENABLED=0"}}.Run(t)
	return dir
}

// connect gives a pod a network namespace on the bridge. An idle process holds it.
func (k *kubelet) connect(p *pod) {
	p.sandbox = broker.Command{Args: []string{"unshare", "--net", "sh", "-c", "echo held && exec sleep 1h"}}.Start(k.t)
	p.sandbox.AwaitOutput("held")
	p.link = fmt.Sprint("pod", p.sandbox.ID())
	broker.Command{Args: []string{"sh", "-ec", fmt.Sprintf(`
		ip link add %[1]s type veth peer name eth0 address %[2]s netns %[3]d
		ip link set %[1]s master pods up
		nsenter --target %[3]d --net sh -ec 'ip link set lo up; ip address add %[4]s/24 dev eth0; ip link set eth0 up'`,
		p.link, hardwareAddress(p.address), p.sandbox.ID(), p.address)}}.Run(k.t)
	k.t.Cleanup(func() { k.disconnect(p) })
}

// disconnect takes a pod off the bridge. Its namespace may outlive its processes, and would still answer at its address.
func (k *kubelet) disconnect(p *pod) {
	if p.link != "" {
		broker.Command{Args: []string{"ip", "link", "delete", p.link}}.Run(k.t)
		p.link = ""
	}
}

// command runs a program as a container of the pod: as its user, with its variables and volumes, on a read-only root.
func (k *kubelet) command(p *pod, container kube.Object, args []string) broker.Command {
	root := k.t.TempDir()
	script := []string{
		fmt.Sprintf("mount -t tmpfs root %q; cd %[1]q; mkdir etc; cp /etc/resolv.conf etc", root),
		`share() { mkdir -p ".$2"; mount --rbind "$1" ".$2"; }`,
		`for dir in /bin /dev /lib /lib64 /proc /usr; do if [ -e $dir ]; then share $dir $dir; fi; done`,
		fmt.Sprintf("share %q /image", k.image),
	}
	for _, mount := range container.List("volumeMounts") {
		script = append(script, fmt.Sprintf("share %q %q", p.mounts[mount.Text("name")], mount.Text("mountPath")))
	}
	script = append(script, `mount -o remount,ro "$PWD"`, `exec "$@"`)
	user := p.At("spec", "securityContext")
	return broker.Command{Args: slices.Concat(
		[]string{"nsenter", "--target", fmt.Sprint(p.sandbox.ID()), "--net", "unshare", "--mount", "sh", "-ec", strings.Join(script, "\n"), "sh"},
		[]string{"unshare", "--map-user", user.Text("runAsUser"), "--map-group", user.Text("runAsGroup"), "--root", root, "env", "-i"},
		p.env[container.Text("name")], args)}
}

func (k *kubelet) environment(p *pod, container kube.Object) []string {
	env := []string{"PATH=/image:/usr/bin:/bin", "KLAMM_IMAGE=true", "KUBERNETES_SERVICE_HOST=" + kube.InsideName, "KUBERNETES_SERVICE_PORT=443"}
	var references []string
	for _, variable := range container.List("env") {
		value := strings.NewReplacer(references...).Replace(variable.Text("value"))
		field, secret := variable.Text("valueFrom", "fieldRef", "fieldPath"), variable.At("valueFrom", "secretKeyRef")
		if field != "" {
			value = p.field(field)
		} else if secret != nil {
			value = k.secret(secret.Text("name")).Secret(secret.Text("key"))
		}
		env, references = append(env, variable.Text("name")+"="+value), append(references, "$("+variable.Text("name")+")", value)
	}
	return env
}

// field is what the downward API gives for a path.
func (p *pod) field(path string) string {
	path, key, hasKey := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	if hasKey {
		return p.At(strings.Split(path, ".")...).Text(key)
	}
	return p.Text(strings.Split(path, ".")...)
}

// provision makes a volume for each claim that has none.
func (k *kubelet) provision() {
	for _, claim := range k.list("v1", "PersistentVolumeClaim") {
		if id := claim.Text("metadata", "uid"); os.Mkdir(filepath.Join(k.dir, id), 0o700) == nil {
			broker.Must(k.t, os.Mkdir(filepath.Join(k.dir, id, "lost+found"), 0o700))
			k.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %q}, spec: {capacity: {storage: 1Ti},
				accessModes: [ReadWriteOnce, ReadWriteMany], storageClassName: %q, hostPath: {path: %q},
				claimRef: {namespace: %s, name: %s, uid: %[1]q}}}`,
				id, claim.Text("spec", "storageClassName"), filepath.Join(k.dir, id), namespace, claim.Name()))
		}
	}
}

// project brings a pod's volumes up to date, and reports whether all that they need exists. Sources is a cache for one step.
func (k *kubelet) project(p *pod, sources map[string]kube.Object) bool {
	for _, volume := range p.List("spec", "volumes") {
		name := volume.Text("name")
		dir := filepath.Join(k.dir, p.Text("metadata", "uid"), name)
		switch claim := volume.Text("persistentVolumeClaim", "claimName"); {
		case volume.At("secret") != nil || volume.At("configMap") != nil:
			files, exists := k.filesOf(volume, sources)
			if !exists {
				return false
			}
			k.write(dir, files)
		case p.mounts[name] != "":
			continue
		case claim != "":
			dir = filepath.Join(k.dir, k.get("v1", "PersistentVolumeClaim", claim).Text("metadata", "uid"))
		case volume.At("projected") == nil: // an empty directory is one without items
			files := map[string]string{}
			for _, item := range volume.List("downwardAPI", "items") {
				files[item.Text("path")] = p.field(item.Text("fieldRef", "fieldPath"))
			}
			k.write(dir, files)
		default: // only a service account's files are projected
			k.write(dir, map[string]string{"token": k.Token(namespace, p.Text("spec", "serviceAccountName")), "ca.crt": k.CA, "namespace": namespace})
		}
		p.mounts[name] = dir
	}
	return true
}

func (k *kubelet) filesOf(volume kube.Object, sources map[string]kube.Object) (files map[string]string, exists bool) {
	kind, spec := "Secret", volume.At("secret")
	if spec == nil {
		kind, spec = "ConfigMap", volume.At("configMap")
	}
	path := kube.Path("v1", kind, namespace, cmp.Or(spec.Text("secretName"), spec.Text("name")))
	if sources[path] == nil {
		sources[path] = k.Get(path)
	}
	source, all := sources[path], map[string]string{}
	for key := range source.At("data") {
		if all[key] = source.Text("data", key); kind == "Secret" {
			all[key] = source.Secret(key)
		}
	}
	if spec.List("items") == nil {
		return all, source != nil
	}
	files = map[string]string{}
	for _, item := range spec.List("items") {
		if files[item.Text("path")], exists = all[item.Text("key")]; !exists {
			return nil, false
		}
	}
	return files, true
}

// write replaces a volume's files all at once, by swapping the link that they are reached through.
func (k *kubelet) write(dir string, files map[string]string) {
	version := fmt.Sprintf("..%x", sha256.Sum256(fmt.Append(nil, files)))
	if current, _ := os.Readlink(filepath.Join(dir, "..data")); current == version { // there is none at first
		return
	}
	broker.Must(k.t, os.MkdirAll(filepath.Join(dir, version), 0o700))
	for name, content := range files {
		broker.Must(k.t, os.WriteFile(filepath.Join(dir, version, name), []byte(content), 0o600))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			broker.Must(k.t, err)
		}
	}
	broker.Must(k.t, os.Symlink(version, filepath.Join(dir, "..next")))
	broker.Must(k.t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
}
