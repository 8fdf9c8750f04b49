package wire

// AccessRequestID is access.request. AMQP 0-9-1 dropped it, so it is not among the generated
// methods, but clients that began with 0-8 still send it and RabbitMQ still answers.
const AccessRequestID MethodID = 30<<16 | 10

// AccessRequestOk is the method access.request-ok. Its ticket means nothing.
type AccessRequestOk struct{}

// ID returns the number of access.request-ok.
func (*AccessRequestOk) ID() MethodID { return AccessRequestID + 1 }

func (*AccessRequestOk) read(r *reader)  { r.short() }
func (*AccessRequestOk) write(w *writer) { w.short(1) }
