// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Buffers and MRs. */

#include "internal.h"

#include <linux/highmem.h>
#include <linux/vmalloc.h>

assert_same(KP_ACCESS_LOCAL_WRITE, IB_ACCESS_LOCAL_WRITE);
assert_same(KP_ACCESS_REMOTE_WRITE, IB_ACCESS_REMOTE_WRITE);
assert_same(KP_ACCESS_REMOTE_READ, IB_ACCESS_REMOTE_READ);
assert_same(KP_ACCESS_REMOTE_ATOMIC, IB_ACCESS_REMOTE_ATOMIC);
assert_same(KP_ACCESS_MW_BIND, IB_ACCESS_MW_BIND);

/*
 * A buffer is chunks of one size, each mapped by itself: single pages, large pages, or one chunk
 * for a contiguous buffer. Mapped as one list, an IOMMU would hide that the pages are scattered.
 */
struct kp_buffer {
	struct ib_device *ib;
	void *data;
	size_t chunk_size;
	unsigned int chunk_order;
	size_t chunks;
	size_t mapped;
	struct page **pages; /* each chunk's first */
	u64 dma[];
};

static size_t chunk_of(const struct kp_buffer *buffer, size_t offset)
{
	return buffer->chunks == 1 ? 0 : offset >> (PAGE_SHIFT + buffer->chunk_order);
}

/* As alloc_pages_exact(), of which no variant with a node is exported. */
static struct page *allocate_chunk(const struct kp_buffer *buffer)
{
	const unsigned int order = buffer->chunk_order;
	struct page *first =
		alloc_pages_node(krping_preferred_node(), KRPING_GFP | __GFP_ZERO, order);
	size_t i;

	if (!first)
		return NULL;
	split_page(first, order);
	for (i = buffer->chunk_size >> PAGE_SHIFT; i < BIT(order); i++)
		__free_page(first + i);
	return first;
}

static void *join_chunks(const struct kp_buffer *buffer)
{
	const size_t each = BIT(buffer->chunk_order), count = buffer->chunks * each;
	struct page **all = kvmalloc_array(count, sizeof(*all), KRPING_GFP);
	void *data;
	size_t i;

	if (!all)
		return NULL;
	for (i = 0; i < count; i++)
		all[i] = buffer->pages[i / each] + i % each;
	data = vmap(all, count, VM_MAP, PAGE_KERNEL);
	kvfree(all);
	return data;
}

static int allocate_chunks(struct kp_buffer *buffer)
{
	struct page **pages = buffer->pages;
	size_t i;

	for (i = 0; i < buffer->chunks; i++) {
		pages[i] = allocate_chunk(buffer);
		if (!pages[i])
			return -ENOMEM;
		/* Neighbours in order would forgive a driver that ignores the page list. */
		if (i &&
		    page_to_pfn(pages[i]) == page_to_pfn(pages[i - 1]) + BIT(buffer->chunk_order))
			swap(pages[i], pages[i - 1]);
		cond_resched();
	}

	buffer->data = buffer->chunks == 1 ? page_address(pages[0]) : join_chunks(buffer);
	return buffer->data ? 0 : -ENOMEM;
}

static int map_chunks(struct kp_buffer *buffer)
{
	for (; buffer->mapped < buffer->chunks; buffer->mapped++) {
		u64 dma = ib_dma_map_page(buffer->ib, buffer->pages[buffer->mapped], 0,
					  buffer->chunk_size, DMA_BIDIRECTIONAL);

		if (ib_dma_mapping_error(buffer->ib, dma))
			return -ENOMEM;
		buffer->dma[buffer->mapped] = dma;
	}
	return 0;
}

static int create_buffer(struct kp_device *device, size_t chunks, size_t chunk_size, bool mapped,
			 struct kp_buffer **created)
{
	struct kp_buffer *buffer = kvzalloc(struct_size(buffer, dma, chunks), KRPING_GFP);
	int err;

	if (!buffer)
		return -ENOMEM;
	buffer->ib = device->ib;
	buffer->chunks = chunks;
	buffer->chunk_size = chunk_size;
	buffer->chunk_order = get_order(chunk_size);
	buffer->pages = kvcalloc(chunks, sizeof(*buffer->pages), KRPING_GFP);

	err = buffer->pages ? allocate_chunks(buffer) : -ENOMEM;
	if (!err && mapped)
		err = map_chunks(buffer);
	if (err)
		kp_buffer_destroy(buffer);
	else
		*created = buffer;
	return err;
}

int kp_buffer_create(struct kp_device *device, size_t pages, enum kp_buffer_kind kind,
		     struct kp_buffer **created)
{
	const size_t chunks = kind == KP_BUFFER_CONTIGUOUS ? 1 : pages;

	return create_buffer(device, chunks, pages / chunks * PAGE_SIZE, kind != KP_BUFFER_UNMAPPED,
			     created);
}

int kp_buffer_create_large(struct kp_device *device, size_t pages, size_t page_size,
			   struct kp_buffer **created)
{
	return create_buffer(device, DIV_ROUND_UP(pages * PAGE_SIZE, page_size), page_size, true,
			     created);
}

void kp_buffer_destroy(struct kp_buffer *buffer)
{
	size_t i;

	for (i = 0; i < buffer->mapped; i++)
		ib_dma_unmap_page(buffer->ib, buffer->dma[i], buffer->chunk_size,
				  DMA_BIDIRECTIONAL);
	if (buffer->chunks > 1)
		vunmap(buffer->data);
	for (i = 0; buffer->pages && i < buffer->chunks && buffer->pages[i]; i++)
		free_pages_exact(page_address(buffer->pages[i]), buffer->chunk_size);
	kvfree(buffer->pages);
	kvfree(buffer);
}

void *kp_buffer_data(const struct kp_buffer *buffer)
{
	return buffer->data;
}

uint64_t kp_buffer_dma_address(const struct kp_buffer *buffer, size_t offset)
{
	const size_t chunk = chunk_of(buffer, offset);

	return buffer->dma[chunk] + offset - chunk * buffer->chunk_size;
}

static size_t to_page_end(size_t offset, size_t end)
{
	return min_t(size_t, end - offset, PAGE_SIZE - offset_in_page(offset));
}

static bool needs_sync(const struct kp_buffer *buffer)
{
	return buffer->mapped && !ib_uses_virt_dma(buffer->ib);
}

void kp_buffer_sync_for_cpu(struct kp_buffer *buffer, size_t offset, size_t length)
{
	const size_t end = offset + length;
	size_t at;

	for (at = offset; at < end && needs_sync(buffer); at += to_page_end(at, end))
		ib_dma_sync_single_for_cpu(buffer->ib, kp_buffer_dma_address(buffer, at),
					   to_page_end(at, end), DMA_BIDIRECTIONAL);
	if (buffer->chunks > 1)
		invalidate_kernel_vmap_range(buffer->data + offset, length);
	/* A flag that the device wrote may have told us to look. */
	dma_rmb();
}

void kp_buffer_sync_for_device(struct kp_buffer *buffer, size_t offset, size_t length)
{
	const size_t end = offset + length;
	size_t at;

	if (buffer->chunks > 1)
		flush_kernel_vmap_range(buffer->data + offset, length);
	for (at = offset; at < end && needs_sync(buffer); at += to_page_end(at, end))
		ib_dma_sync_single_for_device(buffer->ib, kp_buffer_dma_address(buffer, at),
					      to_page_end(at, end), DMA_BIDIRECTIONAL);
}

static int allocate(struct kp_device *device, enum ib_mr_type type, u32 max_pages, u32 entries,
		    struct kp_keys *keys, struct kp_mr **allocated)
{
	struct kp_mr *mr = kvzalloc(struct_size(mr, pages, max_pages), KRPING_GFP);
	struct ib_mr *ib;

	if (!mr)
		return -ENOMEM;
	ib = ib_alloc_mr(device->pd, type, entries);
	if (IS_ERR(ib)) {
		kvfree(mr);
		return PTR_ERR(ib);
	}
	mr->ib = ib;
	mr->device = device->ib;
	mr->page_size = device->mr_page_size;
	mr->max_pages = max_pages;
	*keys = (struct kp_keys){ ib->lkey, ib->rkey };
	*allocated = mr;
	return 0;
}

int kp_mr_allocate(struct kp_device *device, uint32_t max_pages, struct kp_keys *keys,
		   struct kp_mr **mr)
{
	return allocate(device, IB_MR_TYPE_MEM_REG, max_pages,
			max_pages * (PAGE_SIZE / device->mr_page_size), keys, mr);
}

int kp_mr_allocate_for_gaps(struct kp_device *device, uint32_t max_pieces, struct kp_keys *keys,
			    struct kp_mr **mr)
{
	return allocate(device, IB_MR_TYPE_SG_GAPS, max_pieces, max_pieces, keys, mr);
}

static void set_entry(struct scatterlist *entry, const struct kp_buffer *buffer, size_t offset,
		      size_t length)
{
	const size_t chunk = chunk_of(buffer, offset);

	sg_set_buf(entry, page_address(buffer->pages[chunk]) + offset - chunk * buffer->chunk_size,
		   length);
	sg_dma_address(entry) = kp_buffer_dma_address(buffer, offset);
	sg_dma_len(entry) = length;
}

int krping_list_pages(struct scatterlist *list, u32 room, const struct kp_extent *extent)
{
	const struct kp_buffer *buffer = extent->buffer;
	const size_t end = extent->offset + extent->length;
	const size_t count = PFN_UP(end) - PFN_DOWN(extent->offset);
	size_t at = extent->offset;
	struct scatterlist *entry;
	int i;

	if (!extent->length || count > room || end > buffer->chunks * buffer->chunk_size)
		return -EINVAL;

	sg_init_table(list, count);
	for_each_sg(list, entry, count, i) {
		set_entry(entry, buffer, at, to_page_end(at, end));
		at += entry->length;
	}
	return count;
}

int kp_mr_map(struct kp_mr *mr, const struct kp_extent *extent, uint64_t *iova)
{
	const int count = krping_list_pages(mr->pages, mr->max_pages, extent);
	int mapped;

	if (count < 0)
		return count;
	mapped = ib_map_mr_sg(mr->ib, mr->pages, count, NULL, mr->page_size);
	if (mapped < 0)
		return mapped;
	if (mapped != count || mr->ib->length != extent->length)
		return -EIO;
	*iova = mr->ib->iova;
	return 0;
}

/* Takes the entries over if it succeeds. Gives how many the DMA mapping has made of them. */
static int map_for_dma(struct kp_mr *mr, struct scatterlist *entries, u32 count)
{
	const int merged = ib_dma_map_sg(mr->device, entries, count, DMA_BIDIRECTIONAL);

	if (merged <= 0)
		return -ENOMEM;
	mr->mapped_list = entries;
	mr->mapped_entries = count;
	return merged;
}

int kp_mr_map_list(struct kp_mr *mr, const struct kp_sg_list *list, struct kp_mapping *mapping)
{
	struct scatterlist *entries = kvmalloc_array(list->count, sizeof(*entries), KRPING_GFP);
	int offered = list->count, taken;
	unsigned int offset = list->skip;
	u32 i;

	if (!entries)
		return -ENOMEM;
	kp_mr_unmap_list(mr);
	sg_init_table(entries, list->count);
	for (i = 0; i < list->count; i++)
		set_entry(&entries[i], list->pieces[i].buffer, list->pieces[i].offset,
			  list->pieces[i].length);
	if (!list->pieces[0].buffer->mapped)
		offered = map_for_dma(mr, entries, list->count);
	taken = offered;
	if (offered > 0)
		taken = ib_map_mr_sg(mr->ib, entries, offered, &offset,
				     list->page_size ?: mr->page_size);
	if (!mr->mapped_list)
		kvfree(entries);
	if (taken < 0)
		return taken;
	*mapping = (struct kp_mapping){ taken == offered ? list->count : taken, mr->ib->length,
					mr->ib->iova };
	return 0;
}

void kp_mr_unmap_list(struct kp_mr *mr)
{
	if (!mr->mapped_list)
		return;
	ib_dma_unmap_sg(mr->device, mr->mapped_list, mr->mapped_entries, DMA_BIDIRECTIONAL);
	kvfree(mr->mapped_list);
	mr->mapped_list = NULL;
}

void kp_mr_set_iova(struct kp_mr *mr, uint64_t iova)
{
	mr->ib->iova = iova;
}

void kp_mr_set_tag(struct kp_mr *mr, uint8_t tag)
{
	ib_update_fast_reg_key(mr->ib, tag);
}

int kp_mr_register(struct kp_device *device, const struct kp_extent *extent, uint32_t access,
		   struct kp_keys *keys, struct kp_mr **mr)
{
	return -EOPNOTSUPP;
}

void kp_mr_destroy(struct kp_mr *mr)
{
	ib_dereg_mr(mr->ib);
	kp_mr_unmap_list(mr);
	kvfree(mr);
}
