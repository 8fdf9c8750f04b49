/**
 * Starts a browser download of content as fileName.
 * @param {string} fileName
 * @param {BlobPart} content
 */
export function downloadFile(fileName, content) {
  const anchor = document.createElement('a');
  anchor.href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  anchor.download = fileName;
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}
