"""Runs one OpenStack service or management command: launch.py NAME ARGS...

RPC over fake:// stays inside one process, so each project's daemons share one.
"""
import importlib
import os
import sys

ADDRESS = os.environ['LAB_ADDRESS']
what = sys.argv.pop(1)
if what.startswith(('nova', 'cinder', 'neutron.cmd', 'glance.cmd.api')):
    import eventlet
    eventlet.monkey_patch()

# Nova and Cinder work out their default address by connecting a UDP socket to an outside one.
from oslo_utils import netutils
netutils.get_my_ipv4 = lambda: ADDRESS


def serve_wsgi(factory):
    """Serves the application on each port in the next argument, a list with commas."""
    import socketserver
    import threading
    from wsgiref import simple_server

    class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
        daemon_threads = True
        request_queue_size = 128

    ports = sys.argv.pop(1).split(',')
    application = factory()
    servers = [simple_server.make_server(ADDRESS, int(port), application, Server) for port in ports]
    for server in servers[1:]:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    servers[0].serve_forever()


def run_together(*makers):
    running = []
    for make in makers:
        running.append(make())
        running[-1].start()
    eventlet.event.Event().wait()


if what == 'keystone':
    import threading
    from keystone.server import wsgi
    from keystone.server.flask.request_processing.middleware import auth_context
    # Keystone keeps a request's token on its one middleware, where another thread's request would replace it.
    own = threading.local()
    auth_context.AuthContextMiddleware.token = property(
        lambda _: getattr(own, 'token', None), lambda _, token: setattr(own, 'token', token))
    serve_wsgi(wsgi.initialize_public_application)
elif what == 'placement':
    from placement import wsgi
    serve_wsgi(wsgi.init_application)
elif what == 'nova':
    import nova.cmd
    from nova import config, objects, service
    from oslo_log import log
    config.parse_args(sys.argv)
    log.setup(config.CONF, 'nova')
    objects.register_all()
    run_together(*[lambda n=n: service.Service.create(binary='nova-' + n, topic=n)
                   for n in ('conductor', 'scheduler', 'compute')],
                 lambda: service.WSGIService('osapi_compute'))
elif what == 'cinder':
    from cinder import objects
    objects.register_all()
    from cinder.common import config
    from cinder import coordination, rpc, service
    from oslo_log import log
    config.CONF(sys.argv[1:], project='cinder')
    log.setup(config.CONF, 'cinder')
    coordination.COORDINATOR.start()
    rpc.init(config.CONF)
    from cinder.tests import fake_driver  # inherits LVM's extend_volume, which needs a volume group
    fake_driver.FakeLoggingVolumeDriver.extend_volume = lambda *a: None
    # Volume first: the scheduler waits up to 60 s for a backend to report.
    run_together(lambda: service.Service.create(binary='cinder-volume', host='lab@fake', service_name='fake'),
                 lambda: service.Service.create(binary='cinder-scheduler'),
                 lambda: service.WSGIService('osapi_volume'))
else:
    sys.exit(importlib.import_module(what).main())
