// Package sysfault makes the system calls of a process under test fail or hang. It works only on Linux.
package sysfault
