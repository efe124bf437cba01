package secure_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const kerberosRealm = "KLAMM.TEST"

// kdc is MIT's, on loopback. Each principal has a keytab, and the service's is kafka/localhost.
type kdc struct {
	*broker.Process
	dir, conf string
	env       []string
	t         *testing.T
}

func startKDC(t *testing.T, principals ...string) *kdc {
	t.Helper()
	k, address := &kdc{t: t, dir: t.TempDir()}, broker.FreeAddress(t)
	k.conf = broker.File(t, "krb5.conf", fmt.Sprintf(`[libdefaults]
default_realm = %[1]s
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
%[1]s = {
  kdc = %[2]s
}
`, kerberosRealm, address))
	profile := broker.File(t, "kdc.conf", fmt.Sprintf(`[realms]
%[1]s = {
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s
  database_name = %[3]s/principals
  key_stash_file = %[3]s/stash
  supported_enctypes = aes256-cts-hmac-sha1-96:normal aes128-cts-hmac-sha1-96:normal aes256-cts-hmac-sha384-192:normal
}
[logging]
default = STDERR
`, kerberosRealm, address, k.dir))
	k.env = []string{"KRB5_CONFIG=" + k.conf, "KRB5_KDC_PROFILE=" + profile, "KRB5CCNAME=" + k.cache()}
	k.command("/usr/sbin/kdb5_util", "create", "-s", "-P", "master-secret").Run(t)
	for _, principal := range append(principals, "kafka/localhost") {
		k.admin("addprinc -randkey +requires_preauth " + principal)
		k.newKey(principal)
	}
	k.Process = k.command("/usr/sbin/krb5kdc", "-n").Start(t)
	k.AwaitOutput("commencing operation")
	return k
}

func (k *kdc) command(args ...string) broker.Command { return broker.Command{Args: args, Env: k.env} }

func (k *kdc) admin(line string) {
	k.t.Helper()
	k.command(slices.Concat([]string{"/usr/sbin/kadmin.local"}, strings.Fields(line))...).Run(k.t)
}

// newKey changes a principal's key, and adds it to its keytab.
func (k *kdc) newKey(principal string, flags ...string) {
	k.t.Helper()
	k.admin(fmt.Sprintf("ktadd -k %s %s %s", k.keytab(principal), strings.Join(flags, " "), principal))
}

func (k *kdc) keytab(principal string) string {
	return filepath.Join(k.dir, strings.ReplaceAll(principal, "/", "-")+".keytab")
}

func (k *kdc) cache() string { return filepath.Join(k.dir, "tickets") }

// kinit makes the ticket cache that of a principal.
func (k *kdc) kinit(principal string) {
	k.t.Helper()
	broker.Must(k.t, os.RemoveAll(k.cache()))
	k.command("kinit", "-k", "-t", k.keytab(principal), principal).Run(k.t)
}

const kerberosModule = "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required serviceName=kafka "

func (k *kdc) keytabLogin(principal string) string {
	return fmt.Sprintf(`%suseKeyTab=true storeKey=true keyTab=%q principal="%s@%s";`,
		kerberosModule, k.keytab(principal), principal, kerberosRealm)
}

func (k *kdc) cacheLogin() string {
	return fmt.Sprintf("%suseTicketCache=true ticketCache=%q;", kerberosModule, k.cache())
}

func (k *kdc) confSetting() string { return "klamm.sasl.kerberos.config.file=" + k.conf }

// byName is a loopback address with the host that the service's principal has.
func byName(address string) string {
	_, port, _ := net.SplitHostPort(address) // the suite has made it
	return "localhost:" + port
}
