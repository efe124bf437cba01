package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	authorizerKey       = "authorizer.class.name"
	peerProtocolKey     = "security.inter.broker.protocol"
	brokerMechanismKey  = "sasl.mechanism.inter.broker.protocol"
	quorumMechanismKey  = "sasl.mechanism.controller.protocol"
	mechanismsKey       = "sasl.enabled.mechanisms"
	jaasKey             = "sasl.jaas.config"
	jaasFileKey         = "klamm.sasl.jaas.file"
	kerberosFileKey     = "klamm.sasl.kerberos.config.file"
	allowedURLsKey      = "sasl.oauthbearer.allowed.urls"
	plaintextSecretsKey = "klamm.sasl.allow.plaintext.secrets"
	secretsKey          = "klamm.secrets.key"
	storeDirsKey        = "klamm.ssl.store.dirs"
	clientAuthKey       = "ssl.client.auth"
	connectionRateKey   = "max.connection.creation.rate"

	securityPackage = "org.apache.kafka.common.security."
	oauthPackage    = securityPackage + "oauthbearer."
	standardClass   = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

	minSecretsKeyBytes = 32
	storeTypeDoc       = "Only checked: the format of a store is told from its content."
)

var (
	anyText   = kind{kmsg.ConfigTypeString, "text", func(s string) (string, bool) { return s, true }}
	password  = anyText.as(kmsg.ConfigTypePassword)
	storeType = oneOf("JKS", "PKCS12", "PEM")
	mechanism = oneOf(Plain, ScramSHA256, ScramSHA512, GSSAPI, OAuthBearer)

	webURL       = urlOf("an http or https URL", "http", "https")
	webOrFileURL = urlOf("an http, https or file URL", "http", "https", "file")

	principals = text.where("principals such as User:admin, separated by semicolons", func(v value) bool {
		return !slices.ContainsFunc(v.split(";"), func(item string) bool { return !strings.Contains(item, ":") })
	})
)

func urlOf(allowed string, schemes ...string) kind {
	return text.where(allowed, func(v value) bool {
		parsed, err := url.Parse(string(v))
		return err == nil && slices.Contains(schemes, parsed.Scheme) && (parsed.Host != "" || parsed.Scheme == "file")
	}).orEmpty()
}

// builtIn allows the Java classes whose work Klamm does itself.
func builtIn(classes ...string) kind {
	var names []string
	for _, class := range classes {
		_, name := cutLast(class, ".")
		names = append(names, name)
	}
	allowed := "the full name of " + strings.Join(slices.Compact(names), " or ") + " (no other class can run here)"
	return kind{kmsg.ConfigTypeClass, allowed, oneOf(classes...).clean}.orEmpty()
}

// onDemand marks settings that count only where something secured reads them.
func onDemand(perListener bool, settings []setting) []setting {
	for i := range settings {
		settings[i].onDemand, settings[i].combined, settings[i].perListener = true, true, perListener
	}
	return settings
}

func storeSetting(name string, k kind, initial, doc string) setting {
	return setting{
		name: name, kind: k, initial: initial, null: initial == "", doc: doc, live: true, perBroker: true, store: true,
	}
}

var tlsSettings = onDemand(true, []setting{
	storeSetting("ssl.keystore.type", storeType, "JKS", storeTypeDoc),
	storeSetting("ssl.keystore.location", text, "", "File with the node's key and certificates. It is read again "+
		"when it changes."),
	storeSetting("ssl.keystore.password", password, "", "Password of a JKS or PKCS12 key store."),
	storeSetting("ssl.key.password", password, "", "Password of the private key."),
	storeSetting("ssl.keystore.key", password, "", "The private key as PEM text, in place of a file."),
	storeSetting("ssl.keystore.certificate.chain", password, "", "The certificates of ssl.keystore.key, as PEM text."),
	storeSetting("ssl.truststore.type", storeType, "JKS", storeTypeDoc),
	storeSetting("ssl.truststore.location", text, "", "File with the authorities to trust. It is read again when it "+
		"changes. With no trust store, the system's authorities are trusted."),
	storeSetting("ssl.truststore.password", password, "", "Password of a JKS or PKCS12 trust store."),
	storeSetting("ssl.truststore.certificates", password, "", "The authorities as PEM text, in place of a file."),
	{name: clientAuthKey, kind: oneOf("none", "requested", "required"), initial: "none",
		doc: "Whether clients show a certificate. On a SASL_SSL listener only the listener's own form counts."},
	{name: "ssl.principal.mapping.rules", kind: anyText, initial: "DEFAULT",
		doc: "Rules that make a user name of a certificate's subject. DEFAULT is the whole distinguished name."},
	{name: "ssl.enabled.protocols", kind: listOf(text), initial: "TLSv1.2,TLSv1.3",
		doc: "Versions of TLS. Those before TLSv1.2 are left out."},
	{name: "ssl.cipher.suites", kind: listOf(text),
		doc: "Cipher suites of TLS 1.2, by their IANA names. Those of TLS 1.3 cannot be restricted."},
	{name: "ssl.endpoint.identification.algorithm", kind: oneOf("https").orEmpty(), initial: "https",
		doc: "If empty, a node does not check that another's certificate names the host that it dialled."},
	{name: "ssl.allow.dn.changes", kind: boolean, initial: "false",
		doc: "Whether a key store that is set dynamically may have another subject."},
	{name: "ssl.allow.san.changes", kind: boolean, initial: "false",
		doc: "Whether a key store that is set dynamically may drop host names or addresses."},
	{name: "ssl.engine.factory.class", kind: builtIn(securityPackage + "ssl.DefaultSslEngineFactory"), null: true,
		doc: "Class that sets up TLS."},
})

var saslSettings = onDemand(true, []setting{
	{name: mechanismsKey, kind: listOf(mechanism), initial: GSSAPI, doc: "Mechanisms that a SASL listener offers."},
	{name: jaasKey, kind: password, null: true,
		doc: "One login module. It counts only as listener.name.NAME.MECHANISM.sasl.jaas.config."},
	{name: "connections.max.reauth.ms", kind: anyLong, initial: "0",
		doc: "How long a login lasts before the client must repeat it. 0 for no limit."},
	{name: "connection.failed.authentication.delay.ms", kind: intFrom(0), initial: "100",
		doc: "How long the answer to a failed login is held back."},
	{name: "sasl.server.max.receive.size", kind: intFrom(1), initial: "131072",
		doc: "Largest request before a login. Kafka's default is 524288."},
	{name: "klamm.sasl.login.timeout.ms", kind: intFrom(1), initial: "30000",
		doc: "A connection that has not logged in after this long is closed."},
	{name: plaintextSecretsKey, kind: boolean, initial: "false",
		doc: "Whether PLAIN and OAUTHBEARER may run without TLS, where the network sees passwords and tokens."},
	{name: "sasl.kerberos.service.name", kind: text, null: true, doc: "First part of the brokers' Kerberos principals."},
	{name: "sasl.kerberos.principal.to.local.rules", kind: listOf(text), initial: "DEFAULT",
		doc: "Rules that make a user name of a Kerberos principal."},
	{name: "sasl.server.callback.handler.class", null: true, doc: "Class that checks logins.", kind: builtIn(
		securityPackage+"plain.internals.PlainServerCallbackHandler",
		securityPackage+"scram.internals.ScramServerCallbackHandler",
		securityPackage+"authenticator.SaslServerCallbackHandler",
		oauthPackage+"OAuthBearerValidatorCallbackHandler", oauthPackage+"secured.OAuthBearerValidatorCallbackHandler")},
	{name: "sasl.client.callback.handler.class", null: true, doc: "Class that answers a server.", kind: builtIn(
		securityPackage+"authenticator.SaslClientCallbackHandler",
		securityPackage+"kerberos.KerberosClientCallbackHandler",
		oauthPackage+"internals.OAuthBearerSaslClientCallbackHandler")},
	{name: "sasl.login.callback.handler.class", null: true, doc: "Class that gets credentials.", kind: builtIn(
		oauthPackage+"OAuthBearerLoginCallbackHandler", oauthPackage+"secured.OAuthBearerLoginCallbackHandler")},
	{name: "sasl.login.class", null: true, doc: "Class that keeps credentials fresh.", kind: builtIn(
		securityPackage+"authenticator.DefaultLogin", securityPackage+"kerberos.KerberosLogin",
		oauthPackage+"internals.OAuthBearerRefreshingLogin")},
})

var oauthSettings = onDemand(true, []setting{
	{name: "sasl.oauthbearer.jwks.endpoint.url", kind: webOrFileURL, null: true, sensitive: true,
		doc: "Where the issuer's keys are. A listener with OAUTHBEARER needs it: unsigned tokens are never accepted."},
	{name: "sasl.oauthbearer.jwks.endpoint.refresh.ms", kind: longFrom(1), initial: "300000",
		doc: "How often the keys are fetched again. Kafka's default is 3600000."},
	{name: "sasl.oauthbearer.jwks.endpoint.retry.backoff.ms", kind: longFrom(1), initial: "100",
		doc: "First wait after a fetch of the keys has failed."},
	{name: "sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms", kind: longFrom(1), initial: "10000",
		doc: "Longest such wait."},
	{name: "sasl.oauthbearer.expected.issuer", kind: text, null: true,
		doc: "The iss claim of every token. A listener with OAUTHBEARER needs it."},
	{name: "sasl.oauthbearer.expected.audience", kind: listOf(text), doc: "A token's aud claim must hold one of these."},
	{name: "sasl.oauthbearer.allow.unverified.audience", kind: boolean, initial: "false",
		doc: "Whether the expected audience may be empty, which lets in tokens meant for any service."},
	{name: "sasl.oauthbearer.clock.skew.seconds", kind: intFrom(0), initial: "60",
		doc: "Leeway on a token's exp and nbf. Kafka's default is 30."},
	{name: "sasl.oauthbearer.sub.claim.name", kind: text, initial: "sub", doc: "Claim that holds the user name."},
	{name: "klamm.sasl.oauthbearer.fallback.claim.name", kind: text,
		doc: "Claim that holds the user name in a token that lacks the first."},
	{name: "sasl.oauthbearer.token.endpoint.url", kind: webOrFileURL, null: true, sensitive: true,
		doc: "Where a node gets its own token, to log in to others. A file holds the token itself."},
	{name: "sasl.oauthbearer.client.credentials.client.id", kind: text, null: true,
		doc: "The node's client id at the issuer. The login module's clientId stands in for it."},
	{name: "sasl.oauthbearer.client.credentials.client.secret", kind: password, null: true,
		doc: "The node's secret at the issuer. The login module's clientSecret stands in for it."},
	{name: "sasl.oauthbearer.scope", kind: text, null: true,
		doc: "Scope of the node's token. The login module's scope stands in for it."},
	{name: "sasl.oauthbearer.jwt.validator.class", initial: oauthPackage + "DefaultJwtValidator",
		doc: "Class that checks tokens.", kind: builtIn(
			oauthPackage+"DefaultJwtValidator", oauthPackage+"BrokerJwtValidator", oauthPackage+"ClientJwtValidator")},
	{name: "sasl.oauthbearer.jwt.retriever.class", initial: oauthPackage + "DefaultJwtRetriever",
		doc: "Class that gets tokens.", kind: builtIn(oauthPackage+"DefaultJwtRetriever",
			oauthPackage+"ClientCredentialsJwtRetriever", oauthPackage+"FileJwtRetriever")},
})

var nodeLoginSettings = slices.Concat([]setting{
	{name: peerProtocolKey, kind: protocol.orEmpty(), initial: Plaintext, combined: true,
		doc: "Protocol between brokers, and the name of their listener unless inter.broker.listener.name gives one."},
	{name: "klamm.require.sasl", kind: boolean, initial: "false", combined: true,
		doc: "Whether every listener of a broker that would let anyone in demands SASL, the inter-broker one too. " +
			"Those of controllers stay as they are."},
	{name: secretsKey, null: true, combined: true, kind: password.where("at least 32 random characters",
		func(v value) bool { return len(v) >= minSecretsKeyBytes }).orEmpty(),
		doc: "Encrypts the passwords and keys that are set dynamically for this broker. Without it they are refused."},
	{name: "klamm.first.users", kind: password, null: true,
		doc: "SCRAM users that a new cluster starts with, separated by spaces, each as " +
			"SCRAM-SHA-512=[name=admin,password=secret]. Give the founding controllers the same.",
		broker: func(b *Broker, v value) { b.Security.FirstUsers = string(v) }},
	{name: storeDirsKey, kind: listOf(text), combined: true,
		doc: "Directories in which a store that is set dynamically may lie, besides those of the static stores."},
	{name: providersKey, kind: listOf(text), combined: true, doc: "Names of the providers that ${...} may use."},
}, onDemand(false, []setting{
	{name: brokerMechanismKey, kind: mechanism, initial: GSSAPI, doc: "How a broker logs in to other brokers."},
	{name: quorumMechanismKey, kind: mechanism, initial: GSSAPI, doc: "How a node logs in to controllers."},
	{name: jaasFileKey, kind: text, null: true,
		doc: "JAAS file with the section NAME.KafkaServer or KafkaServer, for mechanisms with no sasl.jaas.config."},
	{name: kerberosFileKey, kind: text, initial: "/etc/krb5.conf", doc: "Kerberos's own settings."},
	{name: allowedURLsKey, kind: listOf(text), null: true, sensitive: true,
		doc: "The only URLs that keys and tokens may come from. If it is not set, those in the static settings."},
	{name: "delegation.token.secret.key", kind: password, null: true,
		doc: "Signs delegation tokens, and turns them on. Every node needs the same."},
	{name: "delegation.token.max.lifetime.ms", kind: longFrom(1), initial: "604800000",
		doc: "How long a delegation token can be renewed for."},
	{name: "delegation.token.expiry.time.ms", kind: longFrom(1), initial: "86400000",
		doc: "How long a delegation token lasts without a renewal."},
	{name: "delegation.token.expiry.check.interval.ms", kind: longFrom(1), initial: "3600000",
		doc: "How often expired delegation tokens are removed."},
}))
