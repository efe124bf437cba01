package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func withProviders(overrides ...string) Input {
	return Input{Environment: []string{"SECRET=hunter2", "NESTED=${env:SECRET}", "N=7"}, Overrides: append([]string{
		"config.providers=env,File,dir", "config.providers.env.class=" + providerPackage + "EnvVarConfigProvider",
		"config.providers.File.class=" + providerPackage + "FileConfigProvider",
		"config.providers.dir.class=" + providerPackage + "DirectoryConfigProvider",
	}, overrides...)}
}

func TestProvidersFillStaticValuesThatAreNeverShown(t *testing.T) {
	file, secret := save(t, "\uFEFFa = hunter2-file\r\n"), save(t, "hunter2-dir\n")
	s := mustLoad(t, withProviders("broker.rack=${env:SECRET}/${File:"+file+":a}/${dir:"+filepath.Dir(secret)+":file}",
		"klamm.audit.file=${env:NESTED}", "log.retention.hours=${env:N}", "group.consumer.session.timeout.ms=5${env:N}000",
		"config.providers.dir.param.allowed.paths=/missing,"+filepath.Dir(secret)))
	equal(t, s.Broker.Rack, "hunter2/hunter2-file/hunter2-dir")
	equal(t, s.Broker.Security.Audit.File, "${env:SECRET}")
	equal(t, s.Notices(), nil)
	equal(t, s.Topic(nil).RetentionMillis, 7*hourMillis)
	equal(t, show(s.DescribeBroker(), "broker.rack"), "null/4 broker.rack=null/4 read-only sensitive")
	equal(t, show(s.DescribeTopic(nil), "retention.ms"), "null/4 log.retention.hours=null/4 log.retention.hours=168/5 sensitive")
	equal(t, show(s.DescribeTopic(pairs{"retention.ms": "5"}), "retention.ms"),
		"5/1 retention.ms=5/1 log.retention.hours=null/4 log.retention.hours=168/5")
	equal(t, show(s.DescribeGroup(nil), "consumer.session.timeout.ms")[:6], "null/4")
}

func TestReferencesStayWithinWhatIsAllowed(t *testing.T) {
	outside, dir := save(t, "a=hunter2"), t.TempDir()
	equal(t, os.Symlink(outside, filepath.Join(dir, "link")), nil)
	for reference, want := range (pairs{
		"${env:SECRET}":                           "does not allow the variable",
		"${env:NONE}":                             `"NONE" is not set`,
		"${env:N:-1}":                             "no default",
		"${file:" + outside + ":a}":               "is not a file within",
		"${file:" + dir + "/link:a}":              "is not a file within",
		"${file:" + dir + "/../001/file:a}":       "is not a file within",
		"${dir:" + dir + ":link}":                 "is not a file within",
		"${dir:" + dir + ":../001/file}":          "lies in the directory itself",
		"${vault:a:b}":                            "not in config.providers",
		"${file:" + filepath.Dir(outside) + ":a}": "is not a file within",
	}) {
		_, err := Load(withProviders("broker.rack="+reference, "config.providers.env.param.allowlist.pattern=N.*|SECRE",
			"config.providers.file.param.allowed.paths="+dir, "config.providers.dir.param.allowed.paths="+dir))
		wantError(t, err, "broker.rack: ", want)
	}
}

func TestErrorsShowTheReferenceAndNotItsValue(t *testing.T) {
	for override, want := range (pairs{
		"num.partitions=${env:SECRET}":      `num.partitions="${env:SECRET}": want an integer`,
		"num.partitions=-${env:N}":          `num.partitions="-${env:N}"`,
		"listeners=${env:SECRET}://:1":      "listener ${env:SECRET} has no protocol",
		"cordoned.log.dirs=/${env:SECRET}/": "is not one of",
	}) {
		_, err := Load(withProviders(override))
		wantError(t, err, want)
		wantNoSecret(t, err)
	}
}

// Only variables are provided, so that no reference can name a file.
func FuzzReferences(f *testing.F) {
	f.Add("a${env:SECRET}${env:NESTED}")
	f.Add("-${ENV:N}${env:a:b}${")
	f.Fuzz(func(t *testing.T, raw string) {
		in := withProviders()
		in.Overrides = []string{"config.providers=env", in.Overrides[1], "num.partitions=" + raw}
		if _, err := Load(in); err != nil && !strings.Contains(strings.ToLower(raw), "hunter2") {
			wantNoSecret(t, err)
		}
	})
}
