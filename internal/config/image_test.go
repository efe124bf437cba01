package config

import "testing"

func TestTheImagesDefaultsYieldToWhatIsSet(t *testing.T) {
	inImage := func(variables ...string) *Broker {
		return mustLoad(t, Input{Environment: append(variables, "KLAMM_IMAGE=true")}).Broker
	}
	b := inImage()
	equal(t, b.Listeners, []Listener{plain(Listener{Name: Plaintext, Port: 9092, AdvertisedHost: "localhost", AdvertisedPort: 9092})})
	equal(t, b.LogDirs, []string{"/var/lib/kafka/data"})
	equal(t, b.HTTPListener, "0.0.0.0:9644")
	equal(t, b.HTTPListenerIsDefault, true)

	b = inImage("KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka:29092", "KAFKA_LOG_DIR=/data", "KAFKA_KLAMM_HTTP_LISTENER=")
	equal(t, b.Listeners, []Listener{plain(Listener{Name: Plaintext, Port: 29092, AdvertisedHost: "kafka", AdvertisedPort: 29092})})
	equal(t, b.LogDirs, []string{"/data"})
	equal(t, b.HTTPListener, "")

	b = inImage("KAFKA_LISTENERS=PLAINTEXT://:19092", "KAFKA_LOG_DIRS=/data")
	equal(t, b.Listeners, []Listener{plain(Listener{Name: Plaintext, Port: 19092, AdvertisedHost: hostname(t)})})
	equal(t, b.LogDirs, []string{"/data"})

	// Other nodes could not reach localhost.
	b = inImage("KAFKA_PROCESS_ROLES=broker", "KAFKA_CONTROLLER_QUORUM_VOTERS=9@controller:9093")
	equal(t, b.Listeners, []Listener{plain(Listener{Name: Plaintext, Port: 9092, AdvertisedHost: hostname(t)})})
}
