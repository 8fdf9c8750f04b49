import { encodePath } from '../api/client.js';
import { getCurrentRoute } from '../app/router.js';
import { renderButton, renderEmptyState, renderHeading } from '../ui/components.js';
import { loadListPage, renderPagedList } from '../ui/paged_list.js';
import { renderTable } from '../ui/table.js';
import { declareQueue } from './actions.js';
import { buildQueueColumns } from './columns.js';
import { diagnosisSampleParams } from './diagnosis.js';

/** @returns {import('../app/pages.js').View} */
export function createQueuesView() {
  return {
    async load() {
      const page = await loadListPage(encodePath`api/queues/${getCurrentRoute().vhost}`, diagnosisSampleParams);
      return () => [
        renderHeading({ title: 'Queues', actions: renderButton('New queue', declareQueue, 'primary') }),
        renderPagedList(
          'queues',
          page,
          (queues) => renderTable(queues, (queue) => queue.name, buildQueueColumns()),
          renderEmptyState('No queues yet', 'A queue holds messages until a consumer acknowledges them.'),
        ),
      ];
    },
  };
}
