package wire

// Caller is who sent a request.
type Caller struct {
	Listener     string
	OnController bool // the listener is a controller's
	ClientID     string
	Host         string // as Kafka shows it: "/127.0.0.1"
}
